/* Each test runs in a process of its own, which has not yet used the library, and
 * against an empty Redis. It fails if it crashes, hangs, or prints anything. */
#ifndef TEST_H
#define TEST_H

#include <redlock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Long enough that a busy machine cannot reach it. */
enum { LONG_MS = 30000 };

#define COUNT(array) (sizeof(array) / sizeof *(array))
/* A string as the two arguments that the library takes. */
#define BYTES(string) (string), strlen(string)

#define TEST(name)                                                                          \
    static void name(void);                                                                 \
    __attribute__((constructor)) static void add_##name(void) { add_test(#name, name); }    \
    static void name(void)

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition, ""))

/* The call passes `&error`. Checks its status, and that the message contains `cause`. */
#define FAILS(call, status, cause)                                                          \
    do {                                                                                    \
        redlock_error *error = GARBAGE;                                                     \
        redlock_status got = (call);                                                        \
        check_outcome(__FILE__, __LINE__, #call, got, error, status, cause);                \
    } while (0)
#define OK(call) FAILS(call, REDLOCK_OK, NULL)
#define INVALID(call, cause) FAILS(call, REDLOCK_INVALID, cause)

#define EVENTUALLY(condition)                                                               \
    for (int64_t end = now_ms() + LONG_MS; !(condition); usleep(2000))                      \
        if (now_ms() > end) fail(__FILE__, __LINE__, "never true", #condition)

/* What an out-pointer holds before the library stores through it. */
#define GARBAGE ((void *)0x10)

void add_test(const char *name, void (*run)(void));
_Noreturn void fail(const char *file, int line, const char *what, const char *detail);
void check_outcome(const char *file, int line, const char *call, redlock_status got,
                   redlock_error *error, redlock_status expected, const char *cause);
int64_t now_ms(void);
bool under_valgrind(void);

/* Each of these must succeed. `url` is a printf format for one string. */
redlock_client *client_at(const char *url, const char *part);
redlock_client *new_client(void);
redlock_events *new_events(void);
redlock_lock *take(const redlock_client *client, const char *name);
/* These two free the options. */
redlock_lock *take_with(const redlock_client *client, const char *name, int64_t ttl_ms,
                        redlock_options *options);
redlock_status try_with(const redlock_client *client, const char *name, redlock_options *options,
                        redlock_error **error);
redlock_options *renewing(void);
size_t waiters(const redlock_client *client, const char *name);
/* Polls the descriptor until an event comes. */
redlock_event next_event(const redlock_events *events, uint64_t *tag);

/* Runs a command on a connection that is closed again, and gives its integer reply. */
long long redis(const char *format, ...);
/* Freezes the server, until thaw_redis or the end of the test. */
void freeze_redis(void);
void thaw_redis(void);

int count_threads(void);
int count_descriptors(void);
int count_sockets(void);
int last_socket(void);

/* The child ends with end_child, and the parent checks that with join_child. */
_Noreturn void end_child(void);
void join_child(pid_t child);

#endif
