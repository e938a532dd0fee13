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

/* Frees the call. */
static redlock_info *info_of(redlock_call *call) {
    CHECK(!redlock_call_info(call));
    OK(redlock_call_wait(call, -1, NULL, &error));
    redlock_info *info = redlock_call_info(call);
    CHECK(!redlock_call_info(call) && !redlock_call_was_held(call));
    redlock_call_free(call);
    return info;
}

/* Frees the call. */
static bool was_held(redlock_call *call) {
    CHECK(!redlock_call_was_held(call));
    OK(redlock_call_wait(call, -1, NULL, &error));
    bool held = redlock_call_was_held(call);
    CHECK(!redlock_call_info(call));
    redlock_call_free(call);
    return held;
}

TEST(a_call_hands_its_info_over_once_and_keeps_no_argument) {
    redlock_client *client = new_client();
    redlock_lock *lock = take(client, "a");
    redlock_call *call;
    char name[] = "a";
    OK(redlock_inspect_start(client, name, 1, &call, &error));
    name[0] = 'b';
    redlock_client_free(client);
    redlock_info *info = info_of(call);
    CHECK(redlock_info_kind(info) == REDLOCK_KIND_EXCLUSIVE);
    CHECK(!redlock_call_info(NULL) && !redlock_call_was_held(NULL));
    redlock_info_free(info);
    redlock_lock_free(lock);
}

TEST(a_list_takes_one_call_at_a_time_and_ends_with_no_info) {
    redlock_client *client = new_client();
    redlock_lock *first = take(client, "a"), *second = take(client, "b");
    redlock_list *list;
    redlock_call *call, *other;
    redlock_info *infos[2];
    OK(redlock_list_new(client, "", 0, false, &list, &error));
    OK(redlock_list_next_start(list, &call, &error));
    INVALID(redlock_list_next_start(list, &other, &error), "under way");
    infos[0] = info_of(call);
    OK(redlock_list_next(list, &infos[1], &error));
    CHECK(*redlock_info_name(infos[0], NULL) + *redlock_info_name(infos[1], NULL) == 'a' + 'b');
    OK(redlock_list_next_start(list, &call, &error));
    redlock_list_free(list);
    CHECK(!info_of(call));
    redlock_info_free(infos[0]);
    redlock_info_free(infos[1]);
    redlock_lock_free(first);
    redlock_lock_free(second);
    redlock_client_free(client);
}

TEST(a_list_whose_call_was_cancelled_does_not_pass_for_complete) {
    redlock_client *client = new_client();
    redlock_list *list;
    redlock_call *call;
    redlock_info *info;
    OK(redlock_list_new(client, "", 0, false, &list, &error));
    OK(redlock_list_next_start(list, &call, &error));
    redlock_call_free(call);
    INVALID(redlock_list_next(list, &info, &error), "cancelled");
    redlock_list_free(list);
    redlock_client_free(client);
}

TEST(forced_releases_work_as_calls) {
    redlock_client *client = new_client();
    redlock_lock *first = take(client, "a"), *second = take(client, "b");
    redlock_call *call;
    char host[256];
    CHECK(gethostname(host, sizeof host) == 0);
    for (int left = 1; left >= 0; left--) {
        OK(redlock_force_release_start(client, "a", 1, false, &call, &error));
        CHECK(was_held(call) == left);
        OK(redlock_force_release_holder_start(client, "b", 1, getpid(), host, &call, &error));
        CHECK(was_held(call) == left);
    }
    INVALID(redlock_force_release_holder_start(client, "b", 1, -1, host, &call, &error), "process id");
    redlock_lock_free(first);
    redlock_lock_free(second);
    redlock_client_free(client);
}

TEST(an_adoption_works_as_a_call) {
    redlock_client *client = new_client();
    redlock_lock *lock = take(client, "a"), *adopted;
    redlock_call *call;
    const char *token = redlock_lock_token(lock, NULL);
    redlock_lock_detach(lock);
    OK(redlock_adopt_start(client, "a", 1, BYTES(token), NULL, &call, &error));
    redlock_lock_free(lock);
    OK(redlock_call_wait(call, -1, &adopted, &error));
    redlock_call_free(call);
    OK(lock_release(adopted, &error));
    CHECK(redis("EXISTS a") == 0);
    redlock_lock_free(adopted);
    redlock_client_free(client);
}

TEST(an_adoption_that_is_never_collected_leaves_the_lock_alone) {
    redlock_client *client = new_client(), *other = new_client();
    redlock_events *events = new_events();
    redlock_lock *lock = take(client, "a");
    redlock_call *call;
    OK(redlock_adopt_start(other, "a", 1, BYTES(redlock_lock_token(lock, NULL)), NULL, &call, &error));
    OK(redlock_call_notify(call, events, 0, &error));
    EVENTUALLY(is_readable(events));
    redlock_call_free(call);
    redlock_client_free(other); /* It waits for any clean-up. */
    OK(lock_release(lock, &error));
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
