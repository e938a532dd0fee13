/* The library leaves its host's threads, descriptors and signals alone. */
#include "test.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <time.h>

TEST(there_is_no_thread_or_descriptor_before_first_use) {
    int descriptors = count_descriptors();
    redlock_client *client = client_at("redis://localhost:%s", getenv("REDIS_PORT"));
    CHECK(count_threads() == 1 && count_descriptors() == descriptors);
    redlock_client_free(client);
    CHECK(count_threads() == 1 && count_descriptors() == descriptors);
}

TEST(plain_locking_takes_one_socket_and_no_thread) {
    int sockets = count_sockets();
    redlock_client *client = new_client();
    for (int i = 0; i < 20; i++) {
        redlock_lock *lock = take(client, "a");
        FAILS(try_with(client, "a", NULL, &error), REDLOCK_BUSY, "");
        OK(lock_extend(lock, LONG_MS, &error));
        OK(lock_release(lock, &error));
        redlock_lock_free(lock);
    }
    CHECK(count_threads() == 1 && count_sockets() == sockets + 1);
    redlock_client_free(client);
    CHECK(count_threads() == 1 && count_sockets() == sockets);
}

TEST(all_renewals_share_one_thread) {
    redlock_client *client = new_client(), *other = new_client();
    redlock_lock *first = take_with(client, "a", LONG_MS, renewing());
    redlock_lock *second = take_with(other, "b", LONG_MS, renewing());
    CHECK(count_threads() == 2);
    redlock_lock_free(first);
    redlock_lock_free(second);
    redlock_client_free(client);
    redlock_client_free(other);
}

TEST(no_descriptor_of_ours_survives_an_exec) {
    bool was_open[64];
    for (size_t i = 0; i < COUNT(was_open); i++) was_open[i] = fcntl(i, F_GETFD) != -1;
    redlock_client *client = new_client();
    redlock_events *events = new_events();
    OK(try_with(client, "a", NULL, &error));
    int ours = 0;
    for (size_t i = 0; i < COUNT(was_open); i++) {
        if (was_open[i] || fcntl(i, F_GETFD) == -1) continue;
        CHECK(fcntl(i, F_GETFD) & FD_CLOEXEC);
        ours++;
    }
    CHECK(ours >= 2);
    redlock_events_free(events);
    redlock_client_free(client);
}

/* Bit n - 1 stands for signal n. SIGKILL and SIGSTOP cannot be blocked. */
static const uint64_t BLOCKABLE = 0x7fffffff & ~(1u << (SIGKILL - 1)) & ~(1u << (SIGSTOP - 1));

static uint64_t signal_set(const char *field, int thread) {
    char path[64], line[200];
    snprintf(path, sizeof path, "/proc/self/task/%d/status", thread);
    FILE *status = fopen(path, "r");
    CHECK(status);
    do CHECK(fgets(line, sizeof line, status));
    while (strncmp(line, BYTES(field)) != 0);
    fclose(status);
    return strtoull(line + strlen(field), NULL, 16);
}

static int other_thread(void) {
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    int thread = 0;
    while (thread == 0 || thread == getpid()) {
        struct dirent *entry = readdir(threads);
        CHECK(entry);
        thread = atoi(entry->d_name);
    }
    closedir(threads);
    return thread;
}

TEST(our_thread_takes_no_signal_and_the_host_keeps_its_settings) {
    const char *fields[] = {"SigBlk:", "SigIgn:", "SigCgt:"};
    uint64_t before[COUNT(fields)];
    for (size_t i = 0; i < COUNT(fields); i++) before[i] = signal_set(fields[i], getpid());
    redlock_client *client = new_client();
    redlock_events *events = new_events();
    redlock_lock *lock = take_with(client, "a", LONG_MS, renewing());
    /* A new thread starts with every signal blocked, so let it do some work first. */
    redlock_call *call;
    OK(redlock_check_start(lock, &call, &error));
    OK(redlock_call_notify(call, events, 0, &error));
    CHECK(next_event(events, NULL) == REDLOCK_EVENT_DONE);

    /* Valgrind keeps its own masks in the kernel. */
    if (!under_valgrind()) {
        CHECK((signal_set("SigBlk:", other_thread()) & BLOCKABLE) == BLOCKABLE);
        for (size_t i = 0; i < COUNT(fields); i++)
            CHECK(((signal_set(fields[i], getpid()) ^ before[i]) & BLOCKABLE) == 0);
    }
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, NULL);
    kill(getpid(), SIGTERM);
    OK(redlock_lock_check(lock, &error));
    CHECK(sigwaitinfo(&term, NULL) == SIGTERM);
    redlock_call_free(call);
    redlock_lock_free(lock);
    redlock_events_free(events);
    redlock_client_free(client);
}

static atomic_int lookups, lookups_open_to_signals;

/* The library's look-ups come through here, which shows their thread's mask. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    lookups++;
    for (int signal = 1; signal < 32; signal++)
        if (BLOCKABLE >> (signal - 1) & 1) lookups_open_to_signals += !sigismember(&blocked, signal);
    __typeof__(&getaddrinfo) real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real(name, service, hints, found);
}

TEST(the_dns_thread_takes_no_signal_and_ends) {
    redlock_client *client = client_at("redis://localhost:%s?timeout=30s", getenv("REDIS_PORT"));
    OK(try_with(client, "a", NULL, &error));
    CHECK(lookups > 0 && lookups_open_to_signals == 0);
    EVENTUALLY(count_threads() == 1);
    redlock_client_free(client);
}

static volatile sig_atomic_t interruptions;

static void on_timer(int signal) {
    (void)signal;
    interruptions++;
}

TEST(a_signal_handler_does_not_cut_a_wait_short) {
    redlock_client *client = new_client();
    redlock_lock *held = take(client, "a"), *lock;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_timer}, NULL) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){{0, 5000000}, {0, 5000000}}, NULL);
    int64_t start = now_ms();
    FAILS(lock_acquire(client, "a", 1, LONG_MS, 200, NULL, &lock, &error), REDLOCK_BUSY, "");
    CHECK(now_ms() - start >= 200 && interruptions > 0);
    timer_delete(timer);
    redlock_lock_free(held);
    redlock_client_free(client);
}

static void survive_broken_pipes(redlock_client *client) {
    redlock_lock *lock = take(client, "a");
    CHECK(redis("CLIENT KILL TYPE normal") == 1);
    OK(lock_extend(lock, LONG_MS, &error));

    /* There the library could read the end of the stream before it wrote. Here
     * nothing arrives from the frozen server, so it is the write that fails. */
    freeze_redis();
    int broken = dup(last_socket());
    CHECK(shutdown(broken, SHUT_WR) == 0);
    redlock_call *call;
    OK(redlock_release_start(lock, &call, &error));
    FAILS(redlock_call_wait(call, 100, NULL, &error), REDLOCK_PENDING, NULL);
    close(broken);
    thaw_redis();
    OK(redlock_call_wait(call, -1, NULL, &error));
    CHECK(redis("EXISTS a") == 0);
    redlock_call_free(call);
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(a_closed_tcp_socket_raises_no_signal) { survive_broken_pipes(new_client()); }

TEST(a_closed_unix_socket_raises_no_signal) {
    survive_broken_pipes(client_at("unix://%s?timeout=30s", getenv("REDIS_SOCKET")));
}
