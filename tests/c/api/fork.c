#include "test.h"

#include <pthread.h>
#include <stdatomic.h>

static pid_t fork_with_deadline(void) {
    pid_t child = fork();
    if (child == 0) alarm(2 * LONG_MS / 1000);
    return child;
}

TEST(a_forked_child_cannot_release_its_parents_lock) {
    redlock_client *client = new_client();
    redlock_lock *lock = take(client, "a");
    pid_t child = fork_with_deadline();
    if (child == 0) {
        redlock_call *call;
        CHECK(redlock_lock_remaining_ms(lock) == 0);
        FAILS(redlock_lock_valid(lock, &error), REDLOCK_LOST, "parent");
        FAILS(lock_extend(lock, 10, &error), REDLOCK_LOST, "parent");
        FAILS(lock_release(lock, &error), REDLOCK_LOST, "parent");
        FAILS(redlock_release_start(lock, &call, &error), REDLOCK_LOST, "parent");
        redlock_lock_free(lock);
        FAILS(try_with(client, "a", NULL, &error), REDLOCK_BUSY, "");
        redlock_client_free(client);
        end_child();
    }
    join_child(child);
    CHECK(redis("PTTL a") > LONG_MS);
    OK(lock_release(lock, &error));
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(after_a_fork_each_process_gets_its_own_replies) {
    redlock_client *client = new_client();
    redlock_lock *held = take(client, "held");
    pid_t child = fork_with_deadline();
    pid_t grandchild = child == 0 ? fork_with_deadline() : -1;
    for (int i = 0; i < 200; i++) {
        if (child != 0) OK(try_with(client, "parent", NULL, &error));
        else if (grandchild == 0) OK(try_with(client, "grandchild", NULL, &error));
        else FAILS(try_with(client, "held", NULL, &error), REDLOCK_BUSY, "");
    }
    if (grandchild > 0) join_child(grandchild);
    if (child == 0) end_child();
    join_child(child);
    redlock_lock_free(held);
    redlock_client_free(client);
}

TEST(after_a_fork_parent_and_child_each_renew_their_own_lock) {
    redlock_client *client = new_client();
    int64_t ttl = under_valgrind() ? 4000 : 1500;
    redlock_lock *lock = take_with(client, "parent", ttl, renewing());
    pid_t child = fork_with_deadline();
    if (child == 0) {
        redlock_lock_free(lock);
        lock = take_with(client, "child", ttl, renewing());
    }
    int64_t start = now_ms();
    EVENTUALLY(now_ms() - start > ttl);
    OK(lock_release(lock, &error));
    redlock_lock_free(lock);
    redlock_client_free(client);
    if (child == 0) end_child();
    join_child(child);
}

TEST(a_forked_child_does_not_keep_a_dead_parents_lock_alive) {
    int ready[2], done[2];
    char byte;
    CHECK(pipe(ready) == 0 && pipe(done) == 0);
    pid_t parent = fork_with_deadline();
    if (parent == 0) {
        redlock_client *client = new_client();
        take_with(client, "a", under_valgrind() ? 4000 : 1000, renewing());
        if (fork_with_deadline() == 0) {
            /* This starts the child's own background thread. */
            take_with(client, "b", LONG_MS, renewing());
            close(done[1]);
            CHECK(write(ready[1], "", 1) == 1 && read(done[0], &byte, 1) == 0);
        }
        end_child();
    }
    close(ready[1]);
    join_child(parent);
    CHECK(read(ready[0], &byte, 1) == 1);
    EVENTUALLY(redis("EXISTS a") == 0);
    close(done[1]);
    CHECK(read(ready[0], &byte, 1) == 0);
}

TEST(a_fork_while_waiting_keeps_the_parents_place_and_events) {
    redlock_client *client = new_client();
    redlock_events *events = new_events();
    redlock_lock *held = take(client, "a"), *lock;
    redlock_call *call;
    redlock_list *list;
    OK(redlock_list_new(client, "", 0, false, &list, &error));
    OK(redlock_acquire_start(client, "a", 1, LONG_MS, -1, NULL, &call, &error));
    OK(redlock_call_notify(call, events, 7, &error));
    EVENTUALLY(waiters(client, "a") == 1);
    pid_t child = fork_with_deadline();
    if (child == 0) {
        redlock_info *info;
        CHECK(redlock_events_fd(events) == -1);
        CHECK(redlock_events_next(events, NULL) == REDLOCK_EVENT_NONE);
        INVALID(redlock_call_wait(call, -1, &lock, &error), "parent");
        INVALID(redlock_list_next(list, &info, &error), "parent");
        redlock_call_free(call);
        redlock_list_free(list);
        redlock_events_free(events);
        redlock_lock_free(held);
        FAILS(lock_acquire(client, "a", 1, LONG_MS, 50, NULL, &lock, &error), REDLOCK_BUSY, "");
        redlock_client_free(client);
        end_child();
    }
    join_child(child);
    EVENTUALLY(waiters(client, "a") == 1);
    OK(lock_release(held, &error));
    uint64_t tag;
    CHECK(next_event(events, &tag) == REDLOCK_EVENT_DONE && tag == 7);
    OK(redlock_call_wait(call, 0, &lock, &error));
    redlock_call_free(call);
    redlock_list_free(list);
    redlock_lock_free(held);
    redlock_lock_free(lock);
    redlock_events_free(events);
    redlock_client_free(client);
}

static atomic_bool stopping;
static redlock_lock *shared_lock;

static void lock_with_a_persistent_client(const char *name) {
    char url[100];
    snprintf(url, sizeof url, "%s?timeout=30s", getenv("REDIS_URL"));
    redlock_client *client;
    redlock_lock *lock;
    OK(redlock_client_persistent(url, &client, &error));
    OK(lock_acquire(client, BYTES(name), LONG_MS, -1, NULL, &lock, &error));
    redlock_lock_free(lock);
    redlock_client_free(client);
}

static void *stay_inside(void *client) {
    redlock_options *options = renewing();
    while (!stopping) {
        redlock_lock *lock;
        OK(lock_acquire(client, BYTES("contended"), LONG_MS, -1, options, &lock, &error));
        OK(redlock_lock_check(shared_lock, &error));
        redlock_lock_free(lock);
        lock_with_a_persistent_client("persistent");
    }
    redlock_options_free(options);
    return NULL;
}

TEST(a_fork_while_other_threads_are_inside_the_library_deadlocks_nobody) {
    redlock_client *client = new_client();
    shared_lock = take(client, "shared");
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, stay_inside, client) == 0);
    for (int round = 0; round < (under_valgrind() ? 5 : 150); round++) {
        pid_t child = fork_with_deadline();
        if (child == 0) {
            CHECK(redlock_lock_valid(shared_lock, NULL) == REDLOCK_LOST);
            redlock_lock_free(shared_lock);
            OK(try_with(client, "child", renewing(), &error));
            lock_with_a_persistent_client("child");
            redlock_client_free(client);
            end_child();
        }
        join_child(child);
    }
    stopping = true;
    for (size_t i = 0; i < COUNT(threads); i++) CHECK(pthread_join(threads[i], NULL) == 0);
    OK(lock_release(shared_lock, &error));
    redlock_lock_free(shared_lock);
    redlock_client_free(client);
}
