/* A native process for the tests to contend with: contender URL NAME.
 * It answers each line of its input with a status, a fence and a token:
 *   acquire WAIT_MS   takes the lock, with a fence
 *   adopt TOKEN       takes it over
 *   release
 *   count PATH        adds 1 to the number in a file 100 times, each under the lock
 */
#include <inttypes.h>
#include <redlock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_one(const char *path) {
    int number;
    FILE *file = fopen(path, "r+");
    if (!file || fscanf(file, "%d", &number) != 1) exit(1);
    usleep(500);
    rewind(file);
    fprintf(file, "%d", number + 1);
    fclose(file);
}

int main(int argc, char **argv) {
    redlock_client *client;
    if (argc != 3 || redlock_client_new(argv[1], &client, NULL) != REDLOCK_OK) return 2;
    const char *name = argv[2];
    redlock_options *fenced = redlock_options_new();
    redlock_options_fence(fenced);
    redlock_lock *lock = NULL;
    char line[4096], word[4096];
    while (fgets(line, sizeof line, stdin)) {
        redlock_status status = REDLOCK_OK;
        int64_t wait_ms;
        if (sscanf(line, "acquire %" SCNd64, &wait_ms) == 1) {
            status = lock_acquire(client, name, strlen(name), 60000, wait_ms, fenced, &lock, NULL);
        } else if (sscanf(line, "adopt %4095[^\n]", word) == 1) {
            status = redlock_adopt(client, name, strlen(name), word, strlen(word), NULL, &lock, NULL);
        } else if (sscanf(line, "count %4095[^\n]", word) == 1) {
            for (int i = 0; i < 100 && status == REDLOCK_OK; i++) {
                redlock_lock *turn;
                status = lock_acquire(client, name, strlen(name), 60000, -1, NULL, &turn, NULL);
                if (status != REDLOCK_OK) break;
                add_one(word);
                status = lock_release(turn, NULL);
                redlock_lock_free(turn);
            }
        } else {
            status = lock_release(lock, NULL);
            redlock_lock_free(lock);
            lock = NULL;
        }
        printf("%d %" PRId64 " %s\n", (int)status, lock ? redlock_lock_fence(lock) : 0,
               lock ? redlock_lock_token(lock, NULL) : "");
        fflush(stdout);
    }
    redlock_lock_free(lock);
    redlock_options_free(fenced);
    redlock_client_free(client);
    return 0;
}
