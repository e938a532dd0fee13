#include "test.h"

#include <dirent.h>
#include <hiredis.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

void fail(const char *file, int line, const char *what, const char *detail) {
    dprintf(STDERR_FILENO, "  %s:%d: %s %s\n", file, line, what, detail);
    _exit(1);
}

void check_outcome(const char *file, int line, const char *call, redlock_status got,
                   redlock_error *error, redlock_status expected, const char *cause) {
    if (error == GARBAGE) fail(file, line, call, "did not store through `error`");
    const char *message = redlock_error_message(error);
    bool says_why = error && *message && cause && strstr(message, cause) && !strchr(message, '\n');
    if (got != expected || (cause ? !says_why : error != NULL)) {
        char detail[1000];
        snprintf(detail, sizeof detail, "gave %d \"%s\", not %d \"%s\"", got, message, expected,
                 cause ? cause : "");
        fail(file, line, call, detail);
    }
    redlock_error_free(error);
}

int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

bool under_valgrind(void) { return getenv("UNDER_VALGRIND"); }

redlock_client *client_at(const char *url, const char *part) {
    char text[500];
    snprintf(text, sizeof text, url, part);
    redlock_client *client;
    OK(redlock_client_new(text, &client, &error));
    return client;
}

redlock_client *new_client(void) { return client_at("%s?timeout=30s", getenv("REDIS_URL")); }

redlock_events *new_events(void) {
    redlock_events *events;
    OK(redlock_events_new(&events, &error));
    return events;
}

redlock_lock *take(const redlock_client *client, const char *name) {
    return take_with(client, name, 4 * LONG_MS, NULL);
}

redlock_lock *take_with(const redlock_client *client, const char *name, int64_t ttl_ms,
                        redlock_options *options) {
    redlock_lock *lock;
    OK(lock_acquire(client, BYTES(name), ttl_ms, 0, options, &lock, &error));
    redlock_options_free(options);
    return lock;
}

redlock_status try_with(const redlock_client *client, const char *name, redlock_options *options,
                        redlock_error **error) {
    redlock_lock *lock = GARBAGE;
    redlock_status status = lock_acquire(client, BYTES(name), LONG_MS, 0, options, &lock, error);
    CHECK((status == REDLOCK_OK) == (lock != NULL));
    redlock_lock_free(lock);
    redlock_options_free(options);
    return status;
}

redlock_options *renewing(void) {
    redlock_options *options = redlock_options_new();
    redlock_options_renew(options);
    return options;
}

size_t waiters(const redlock_client *client, const char *name) {
    redlock_info *info;
    OK(redlock_inspect(client, BYTES(name), &info, &error));
    size_t count = redlock_info_waiters(info);
    redlock_info_free(info);
    return count;
}

redlock_event next_event(const redlock_events *events, uint64_t *tag) {
    struct pollfd readable = {.fd = redlock_events_fd(events), .events = POLLIN};
    CHECK(poll(&readable, 1, LONG_MS) == 1);
    return redlock_events_next(events, tag);
}

long long redis(const char *format, ...) {
    redisContext *context = redisConnectUnix(getenv("REDIS_SOCKET"));
    CHECK(context && !context->err);
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = redisvCommand(context, format, arguments);
    va_end(arguments);
    if (!reply || reply->type == REDIS_REPLY_ERROR)
        fail(__FILE__, __LINE__, format, reply ? reply->str : context->errstr);
    long long integer = reply->integer;
    freeReplyObject(reply);
    redisFree(context);
    return integer;
}

static bool redis_is_frozen(void) {
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%s/stat", getenv("REDIS_PID"));
    FILE *stat = fopen(path, "r");
    CHECK(stat && fscanf(stat, "%*d (%*[^)]) %c", &state) == 1);
    fclose(stat);
    return state == 'T';
}

void freeze_redis(void) {
    CHECK(kill(atoi(getenv("REDIS_PID")), SIGSTOP) == 0);
    EVENTUALLY(redis_is_frozen());
}

void thaw_redis(void) { CHECK(kill(atoi(getenv("REDIS_PID")), SIGCONT) == 0); }

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    CHECK(folder);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

int count_threads(void) { return count_entries("/proc/self/task"); }

int count_descriptors(void) { return count_entries("/proc/self/fd"); }

enum { MAX_DESCRIPTOR = 255 };

static bool is_socket(int descriptor) {
    struct stat about;
    return fstat(descriptor, &about) == 0 && S_ISSOCK(about.st_mode);
}

int count_sockets(void) {
    int count = 0;
    for (int descriptor = 0; descriptor <= MAX_DESCRIPTOR; descriptor++)
        count += is_socket(descriptor);
    return count;
}

int last_socket(void) {
    int descriptor = MAX_DESCRIPTOR;
    while (!is_socket(descriptor)) CHECK(--descriptor > STDERR_FILENO);
    return descriptor;
}

void end_child(void) {
    /* A child abandons what it inherited, by design. An exec skips the search for leaks. */
    if (under_valgrind()) execlp("true", "true", (char *)NULL);
    exit(0);
}

void join_child(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(status == 0);
}
