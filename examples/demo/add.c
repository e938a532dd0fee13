/* Usage: add URL FILE TIMES locked|unlocked. Adds 1 to the number in FILE, TIMES times. */
#include <redlock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_one(const char *path) {
    FILE *file = fopen(path, "r+");
    int count;
    if (!file || fscanf(file, "%d", &count) != 1) {
        fprintf(stderr, "cannot read a number from %s\n", path);
        exit(EXIT_FAILURE);
    }
    usleep(1000);
    rewind(file);
    fprintf(file, "%9d", count + 1);
    fclose(file);
}

static redlock_error *error;

static void must(redlock_status status) {
    if (status == REDLOCK_OK) return;
    fprintf(stderr, "%s\n", redlock_error_message(error));
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
    if (argc != 5) return EXIT_FAILURE;
    redlock_client *client;
    must(redlock_client_new(argv[1], &client, &error));
    for (int left = atoi(argv[3]); left > 0; left--) {
        if (strcmp(argv[4], "locked") != 0) {
            add_one(argv[2]);
            continue;
        }
        redlock_lock *lock;
        must(lock_acquire(client, "counter", 7, 10000, 30000, NULL, &lock, &error));
        add_one(argv[2]);
        must(lock_release(lock, &error));
        redlock_lock_free(lock);
    }
    redlock_client_free(client);
    return EXIT_SUCCESS;
}
