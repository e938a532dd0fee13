#include "test.h"

#include <poll.h>

static bool is_readable(const redlock_events *events) {
    struct pollfd readable = {.fd = redlock_events_fd(events), .events = POLLIN};
    return poll(&readable, 1, 0) == 1;
}

static redlock_call *start(const redlock_client *client, const redlock_events *events, uint64_t tag) {
    redlock_call *call;
    OK(redlock_acquire_start(client, "a", 1, 4 * LONG_MS, -1, NULL, &call, &error));
    if (events) OK(redlock_call_notify(call, events, tag, &error));
    return call;
}

static void finish(redlock_call *call, const redlock_events *events) {
    uint64_t tag;
    OK(redlock_call_notify(call, events, UINT64_MAX, &error));
    CHECK(next_event(events, &tag) == REDLOCK_EVENT_DONE && tag == UINT64_MAX);
    OK(redlock_call_wait(call, 0, NULL, &error));
    redlock_call_free(call);
}

TEST(a_call_is_pending_and_then_gives_its_result_once) {
    redlock_client *client = new_client();
    redlock_lock *held = take(client, "a"), *lock = GARBAGE, *again = GARBAGE;
    redlock_call *call = start(client, NULL, 0);
    FAILS(redlock_call_wait(call, 20, &lock, &error), REDLOCK_PENDING, NULL);
    CHECK(!lock);
    redlock_lock_free(held);
    OK(redlock_call_wait(call, -1, &lock, &error));
    INVALID(redlock_call_wait(call, 0, &again, &error), "");
    CHECK(!again);
    redlock_call_free(call);
    OK(redlock_lock_check(lock, &error));
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(waiting_calls_complete_in_order_through_the_descriptor) {
    redlock_client *client = new_client();
    redlock_events *events = new_events();
    redlock_lock *lock = take(client, "a");
    redlock_call *calls[5];
    for (uint64_t i = 0; i < COUNT(calls); i++) {
        calls[i] = start(client, events, i);
        EVENTUALLY(waiters(client, "a") == i + 1);
    }
    for (uint64_t i = 0, tag; i < COUNT(calls); i++) {
        CHECK(!is_readable(events) && redlock_events_next(events, &tag) == REDLOCK_EVENT_NONE);
        redlock_lock_free(lock);
        CHECK(next_event(events, &tag) == REDLOCK_EVENT_DONE && tag == i);
        OK(redlock_call_wait(calls[i], 0, &lock, &error));
        redlock_call_free(calls[i]);
    }
    redlock_lock_free(lock);
    redlock_events_free(events);
    redlock_client_free(client);
}

TEST(extend_check_and_release_work_as_calls) {
    redlock_client *client = new_client();
    redlock_events *events = new_events();
    redlock_lock *lock = take(client, "a");
    redlock_call *call;
    OK(redlock_extend_start(lock, 100 * LONG_MS, &call, &error));
    finish(call, events);
    CHECK(redis("PTTL a") > 90 * LONG_MS);
    OK(redlock_check_start(lock, &call, &error));
    finish(call, events);
    OK(redlock_release_start(lock, &call, &error));
    finish(call, events);
    CHECK(redis("EXISTS a") == 0);
    OK(redlock_check_start(lock, &call, &error));
    FAILS(redlock_call_wait(call, -1, NULL, &error), REDLOCK_LOST, "");
    redlock_call_free(call);
    redlock_lock_free(lock);
    redlock_events_free(events);
    redlock_client_free(client);
}

TEST(starting_a_call_does_not_wait_for_redis) {
    redlock_client *client = new_client();
    redlock_events *events = new_events();
    freeze_redis();
    redlock_call *call = start(client, events, 0);
    redlock_lock *lock;
    FAILS(redlock_call_wait(call, 0, &lock, &error), REDLOCK_PENDING, NULL);
    thaw_redis();
    CHECK(next_event(events, NULL) == REDLOCK_EVENT_DONE);
    OK(redlock_call_wait(call, 0, &lock, &error));
    redlock_call_free(call);
    redlock_lock_free(lock);
    redlock_events_free(events);
    redlock_client_free(client);
}

TEST(a_cancelled_acquire_leaves_the_queue) {
    redlock_client *client = new_client();
    redlock_events *events = new_events();
    redlock_lock *held = take(client, "a");
    redlock_call *call = start(client, events, 0);
    EVENTUALLY(waiters(client, "a") == 1);
    redlock_call_free(call);
    EVENTUALLY(waiters(client, "a") == 0);
    redlock_lock_free(held);
    OK(try_with(client, "a", NULL, &error));
    CHECK(redlock_events_next(events, NULL) == REDLOCK_EVENT_NONE);
    redlock_events_free(events);
    redlock_client_free(client);
}

TEST(a_lock_that_is_never_collected_is_released_and_its_event_is_void) {
    redlock_client *client = new_client();
    redlock_events *events = new_events();
    redlock_call *call = start(client, events, 0);
    EVENTUALLY(is_readable(events));
    CHECK(redis("EXISTS a") == 1);
    redlock_call_free(call);
    CHECK(redlock_events_next(events, NULL) == REDLOCK_EVENT_NONE && !is_readable(events));
    EVENTUALLY(redis("EXISTS a") == 0);
    redlock_events_free(events);
    redlock_client_free(client);
}

TEST(a_loss_is_an_event_even_without_redis_and_a_release_is_none) {
    redlock_client *client = new_client();
    redlock_events *events = new_events();
    redlock_lock *released = take_with(client, "released", 1000, NULL);
    OK(redlock_lock_notify(released, events, 1, &error));
    OK(lock_release(released, &error));
    redlock_lock *lock = take_with(client, "a", 1000, renewing());
    OK(redlock_lock_notify(lock, events, 2, &error));
    freeze_redis();
    uint64_t tag;
    CHECK(next_event(events, &tag) == REDLOCK_EVENT_LOST && tag == 2);
    FAILS(redlock_lock_valid(lock, &error), REDLOCK_LOST, "");
    thaw_redis();
    CHECK(redlock_events_next(events, &tag) == REDLOCK_EVENT_NONE);
    redlock_lock_free(released);
    redlock_lock_free(lock);
    redlock_events_free(events);
    redlock_client_free(client);
}
