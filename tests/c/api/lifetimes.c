#include "test.h"

#include <pthread.h>
#include <stdatomic.h>

TEST(objects_may_be_freed_in_any_order) {
    enum { CLIENT, LOCK, CALL, EVENTS, LIST, KINDS, ORDERS = 5 * 4 * 3 * 2 };
    int sockets = count_sockets();
    for (int order = 0; order < ORDERS; order++) {
        char name[20];
        snprintf(name, sizeof name, "order:%d", order);
        /* A cancelled request is cleaned up again after the timeout, so the socket stays so long. */
        redlock_client *client = client_at(under_valgrind() ? "%s?timeout=10s" : "%s?timeout=3s",
                                           getenv("REDIS_URL"));
        redlock_events *events = new_events();
        redlock_lock *lock = take_with(client, name, 4 * LONG_MS, renewing());
        redlock_call *call;
        redlock_list *list;
        OK(redlock_lock_notify(lock, events, 0, &error));
        OK(redlock_acquire_start(client, BYTES(name), 4 * LONG_MS, -1, NULL, &call, &error));
        OK(redlock_call_notify(call, events, 1, &error));
        OK(redlock_list_new(client, "", 0, false, &list, &error));

        int left[] = {CLIENT, LOCK, CALL, EVENTS, LIST};
        for (int count = KINDS, digits = order; count > 0; digits /= count--) {
            switch (left[digits % count]) {
            case CLIENT: redlock_client_free(client); break;
            case LOCK: redlock_lock_free(lock); break;
            case CALL: redlock_call_free(call); break;
            case EVENTS: redlock_events_free(events); break;
            case LIST: redlock_list_free(list); break;
            }
            left[digits % count] = left[count - 1];
        }
    }
    EVENTUALLY(redis("DBSIZE") == 0);
    EVENTUALLY(count_sockets() == sockets);
}

TEST(locks_calls_and_lists_work_after_their_client_is_freed) {
    redlock_client *client = new_client();
    redlock_lock *first = take(client, "a"), *second;
    redlock_call *call, *extension;
    redlock_list *list;
    redlock_info *info;
    OK(redlock_acquire_start(client, "a", 1, LONG_MS, -1, NULL, &call, &error));
    OK(redlock_list_new(client, "", 0, false, &list, &error));
    redlock_client_free(client);

    OK(redlock_list_next(list, &info, &error));
    redlock_list_free(list);
    CHECK(strcmp(redlock_info_name(info, NULL), "a") == 0);
    redlock_info_free(info);
    OK(lock_extend(first, LONG_MS, &error));
    OK(redlock_extend_start(first, LONG_MS, &extension, &error));
    redlock_lock_free(first);
    FAILS(redlock_call_wait(extension, -1, NULL, &error), REDLOCK_LOST, "");
    redlock_call_free(extension);
    OK(redlock_call_wait(call, -1, &second, &error));
    redlock_call_free(call);
    OK(lock_release(second, &error));
    redlock_lock_free(second);
}

enum { THREADS = 8, TURNS = 25 };

static void run_threads(void *(*work)(void *), void *argument) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work, argument) == 0);
    for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

static atomic_int total;

static void *take_turns(void *client) {
    for (int turn = 0; turn < TURNS; turn++) {
        redlock_lock *lock;
        OK(lock_acquire(client, "a", 1, LONG_MS, -1, NULL, &lock, &error));
        int seen = total;
        usleep(100);
        total = seen + 1;
        redlock_lock_free(lock);
    }
    return NULL;
}

TEST(threads_that_share_a_client_lose_no_update) {
    redlock_client *client = new_client();
    run_threads(take_turns, client);
    CHECK(total == THREADS * TURNS);
    redlock_client_free(client);
}

static pthread_barrier_t all_have_locked;

static void *count_own_locks(void *url) {
    redlock_client *client;
    for (int request = 0; request < 2; request++) {
        redlock_lock *lock;
        OK(redlock_client_per_thread(url, &client, &error));
        OK(lock_acquire(client, "a", 1, LONG_MS, -1, NULL, &lock, &error));
        redlock_lock_free(lock);
        redlock_client_free(client);
        pthread_barrier_wait(&all_have_locked);
    }
    OK(redlock_client_per_thread(url, &client, &error));
    CHECK(redlock_client_counter(client, REDLOCK_COUNTER_ACQUIRED) == 2);
    redlock_client_free(client);
    return NULL;
}

TEST(each_thread_finds_its_own_client_again_however_many_threads_there_are) {
    char url[100];
    snprintf(url, sizeof url, "%s?timeout=30s", getenv("REDIS_URL"));
    pthread_t threads[20];
    CHECK(pthread_barrier_init(&all_have_locked, NULL, COUNT(threads)) == 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, count_own_locks, url) == 0);
    for (size_t i = 0; i < COUNT(threads); i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

static void *use_and_release(void *lock) {
    for (int turn = 0; turn < TURNS; turn++) {
        redlock_status status = turn % 2 ? lock_extend(lock, LONG_MS, NULL) : redlock_lock_check(lock, NULL);
        CHECK(status == REDLOCK_OK || status == REDLOCK_LOST);
        CHECK(strcmp(redlock_lock_name(lock, NULL), "a") == 0);
    }
    OK(lock_release(lock, &error));
    return NULL;
}

TEST(threads_may_share_a_lock_and_all_release_it) {
    redlock_client *client = new_client();
    redlock_lock *lock = take(client, "a");
    run_threads(use_and_release, lock);
    CHECK(redis("EXISTS a") == 0);
    redlock_lock_free(lock);
    redlock_client_free(client);
}

static redlock_client *last_client;

/* By now the thread-local state of Rust's runtime has been destroyed. */
static void release_at_the_end(void *lock) {
    OK(lock_release(lock, &error));
    redlock_lock *another = take(last_client, "b");
    redlock_client_free(last_client);
    redlock_lock_free(another);
    redlock_lock_free(lock);
    CHECK(redis("EXISTS a b") == 0);
}

static void on_process_exit(int status, void *lock) {
    (void)status;
    release_at_the_end(lock);
}

TEST(locks_work_in_an_exit_handler) {
    last_client = new_client();
    CHECK(on_exit(on_process_exit, take(last_client, "a")) == 0);
}

static void *hold_until_thread_exit(void *key) {
    CHECK(pthread_setspecific(*(pthread_key_t *)key, take(last_client, "a")) == 0);
    return NULL;
}

TEST(locks_work_in_a_thread_key_destructor) {
    pthread_key_t key;
    pthread_t thread;
    last_client = new_client();
    CHECK(pthread_key_create(&key, release_at_the_end) == 0);
    CHECK(pthread_create(&thread, NULL, hold_until_thread_exit, &key) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(redis("EXISTS a") == 0);
}

static void *lock_with_a_cancel_pending(void *finished) {
    CHECK(pthread_cancel(pthread_self()) == 0);
    redlock_client *client = new_client();
    redlock_events_free(new_events());
    redlock_lock *lock = take(client, "a"), *second;
    FAILS(lock_acquire(client, BYTES("a"), LONG_MS, 50, NULL, &second, &error), REDLOCK_BUSY, "a");
    redlock_lock_free(lock);
    redlock_client_free(client);
    *(bool *)finished = true;
    pthread_testcancel();
    return NULL;
}

TEST(a_thread_is_cancelled_only_outside_the_library) {
    pthread_t thread;
    bool finished = false;
    void *result;
    CHECK(pthread_create(&thread, NULL, lock_with_a_cancel_pending, &finished) == 0);
    CHECK(pthread_join(thread, &result) == 0);
    CHECK(finished && result == PTHREAD_CANCELED);
    CHECK(redis("EXISTS a") == 0);
}

static void *lock_and_unlock(void *client) {
    redlock_lock_free(take_with(client, "a", LONG_MS, renewing()));
    return NULL;
}

TEST(a_stack_of_128_kib_is_enough) {
    redlock_client *client = new_client();
    pthread_attr_t small;
    pthread_t thread;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 128 << 10) == 0);
    CHECK(pthread_create(&thread, &small, lock_and_unlock, client) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    pthread_attr_destroy(&small);
    redlock_client_free(client);
}

/* Its release needs a second request, and the first is answered only after a while. */
static redlock_client *release_in_the_background(void) {
    redlock_client *client = client_at("%s?release=background&timeout=30s", getenv("REDIS_URL"));
    redlock_lock_free(take(client, "a"));
    redlock_lock *lock = take(client, "a");
    redis("SCRIPT FLUSH");
    redis("CLIENT PAUSE 700");
    redlock_lock_free(lock);
    return client;
}

TEST(flushing_or_freeing_a_client_finishes_its_releases_before_an_abrupt_exit) {
    for (int frees = 0; frees < 2; frees++) {
        pid_t child = fork();
        if (child == 0) {
            redlock_client *client = release_in_the_background();
            if (frees) redlock_client_free(client);
            else redlock_client_flush(client);
            /* Unlike exit, it would leave a release unfinished. */
            execlp("true", "true", (char *)NULL);
            _exit(1);
        }
        join_child(child);
        CHECK(redis("EXISTS a") == 0);
    }
    redlock_client_flush(NULL);
}

TEST(freeing_a_client_does_not_wait_for_a_release_that_nobody_drives) {
    redlock_client *client = client_at("%s?release=background&timeout=1h", getenv("REDIS_URL"));
    redlock_lock *lock = take(client, "a");
    redlock_call *call;
    /* The release must connect first, so one step does not send it. */
    redis("CLIENT KILL TYPE normal");
    usleep(20000);
    OK(redlock_release_start(lock, &call, &error));
    redlock_status status = redlock_call_wait(call, 0, NULL, NULL);
    redlock_client_free(client);
    if (status == REDLOCK_PENDING) OK(redlock_call_wait(call, -1, NULL, &error));
    redlock_call_free(call);
    redlock_lock_free(lock);
    EVENTUALLY(redis("EXISTS a") == 0);
}
