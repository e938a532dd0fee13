/* Usage: api [WORD...]. Runs the tests whose names contain a word, or all. */
#include "test.h"

#include <signal.h>
#include <sys/wait.h>

static struct test {
    const char *name;
    void (*run)(void);
} tests[200];
static size_t test_count;

void add_test(const char *name, void (*run)(void)) {
    CHECK(test_count < COUNT(tests));
    tests[test_count++] = (struct test){name, run};
}

static bool is_chosen(const struct test *test, char **words) {
    for (char **word = words; *word; word++)
        if (strstr(test->name, *word)) return true;
    return !*words;
}

static bool passes(const struct test *test) {
    redis("FLUSHALL");
    FILE *output = tmpfile();
    CHECK(output);
    fflush(stdout);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        setpgid(0, 0);
        dup2(fileno(output), STDOUT_FILENO);
        dup2(fileno(output), STDERR_FILENO);
        signal(SIGPIPE, SIG_DFL);
        alarm(3 * LONG_MS / 1000);
        test->run();
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    kill(-child, SIGKILL); /* Its own children, if a failure left any. */
    thaw_redis();

    char text[4096];
    ssize_t length = pread(fileno(output), text, sizeof text, 0);
    fclose(output);
    bool passed = status == 0 && length == 0;
    printf("%s %s\n%.*s", passed ? "ok" : "FAILED", test->name, (int)length, text);
    if (WIFSIGNALED(status)) printf("  ended by a signal: %s\n", strsignal(WTERMSIG(status)));
    return passed;
}

int main(int argc, char **argv) {
    (void)argc;
    if (!getenv("REDIS_PID")) {
        fprintf(stderr, "Run this under scripts/with-redis.sh.\n");
        return 2;
    }
    int passed = 0, failed = 0;
    for (size_t i = 0; i < test_count; i++)
        if (is_chosen(&tests[i], argv + 1)) ++*(passes(&tests[i]) ? &passed : &failed);
    printf("%d passed, %d failed\n", passed, failed);
    return failed || !passed;
}
