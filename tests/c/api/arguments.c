#include "test.h"

#define YEAR_MS (INT64_C(366) * 24 * 3600 * 1000)

/* The call is refused for that cause and stores NULL in `out`. */
#define CLEARS(out, call, cause)                                                            \
    do {                                                                                    \
        out = GARBAGE;                                                                      \
        INVALID(call, cause);                                                               \
        CHECK(out == NULL);                                                                 \
    } while (0)

static char big[65537];
static const struct {
    const char *start;
    size_t length;
} bad_texts[] = {{NULL, 1}, {NULL, 0}, {"", 0}, {big, sizeof big}, {big, SIZE_MAX}};
#define BAD_TEXT(i) bad_texts[i].start, bad_texts[i].length

TEST(a_null_object_is_invalid) {
    redlock_client *client = new_client();
    redlock_events *events = new_events();
    redlock_lock *held = take(client, "held"), *lock;
    redlock_call *call;
    redlock_info *info;
    redlock_list *list;
    CLEARS(lock, lock_acquire(NULL, "a", 1, LONG_MS, 0, NULL, &lock, &error), "client");
    CLEARS(call, redlock_acquire_start(NULL, "a", 1, LONG_MS, 0, NULL, &call, &error), "client");
    CLEARS(lock, redlock_adopt(NULL, "a", 1, "t", 1, NULL, &lock, &error), "client");
    CLEARS(info, redlock_inspect(NULL, "a", 1, &info, &error), "client");
    CLEARS(list, redlock_list_new(NULL, "a", 1, false, &list, &error), "client");
    CLEARS(list, redlock_list_new(client, NULL, 1, false, &list, &error), "prefix");
    CLEARS(list, redlock_list_new(client, big, SIZE_MAX, false, &list, &error), "prefix");
    CLEARS(info, redlock_list_next(NULL, &info, &error), "list");
    INVALID(redlock_force_release(NULL, "a", 1, false, NULL, &error), "client");
    INVALID(lock_release(NULL, &error), "lock");
    INVALID(lock_extend(NULL, LONG_MS, &error), "lock");
    INVALID(redlock_lock_valid(NULL, &error), "lock");
    INVALID(redlock_lock_check(NULL, &error), "lock");
    INVALID(redlock_lock_notify(NULL, events, 0, &error), "lock");
    INVALID(redlock_lock_notify(held, NULL, 0, &error), "events");
    CLEARS(call, redlock_release_start(NULL, &call, &error), "lock");
    CLEARS(call, redlock_extend_start(NULL, LONG_MS, &call, &error), "lock");
    CLEARS(call, redlock_check_start(NULL, &call, &error), "lock");
    CLEARS(lock, redlock_call_wait(NULL, 0, &lock, &error), "call");
    INVALID(redlock_call_notify(NULL, events, 0, &error), "call");
    OK(redlock_check_start(held, &call, &error));
    INVALID(redlock_call_notify(call, NULL, 0, &error), "events");
    CHECK(lock_release(NULL, NULL) == REDLOCK_INVALID);
    redlock_call_free(call);
    redlock_lock_free(held);
    redlock_events_free(events);
    redlock_client_free(client);
}

TEST(a_null_out_pointer_is_invalid_and_changes_nothing) {
    redlock_client *client = new_client();
    redlock_lock *held = take(client, "held");
    redlock_list *list;
    INVALID(redlock_client_new(getenv("REDIS_URL"), NULL, &error), "client");
    INVALID(redlock_client_persistent(getenv("REDIS_URL"), NULL, &error), "client");
    INVALID(redlock_events_new(NULL, &error), "events");
    INVALID(lock_acquire(client, "a", 1, LONG_MS, 0, NULL, NULL, &error), "lock");
    INVALID(redlock_acquire_start(client, "a", 1, LONG_MS, 0, NULL, NULL, &error), "call");
    const char *token = redlock_lock_token(held, NULL);
    INVALID(redlock_adopt(client, BYTES("held"), BYTES(token), NULL, NULL, &error), "lock");
    INVALID(redlock_release_start(held, NULL, &error), "call");
    INVALID(redlock_extend_start(held, 10, NULL, &error), "call");
    INVALID(redlock_check_start(held, NULL, &error), "call");
    INVALID(redlock_inspect(client, "a", 1, NULL, &error), "info");
    INVALID(redlock_list_new(client, "", 0, false, NULL, &error), "list");
    OK(redlock_list_new(client, "", 0, false, &list, &error));
    INVALID(redlock_list_next(list, NULL, &error), "info");
    OK(redlock_lock_check(held, &error));
    CHECK(redis("DBSIZE") == 1 && redis("PTTL held") > LONG_MS);
    redlock_list_free(list);
    redlock_lock_free(held);
    redlock_client_free(client);
}

TEST(an_acquire_collected_into_null_is_invalid_and_holds_nothing) {
    redlock_client *client = new_client();
    redlock_call *call;
    OK(redlock_acquire_start(client, "a", 1, 4 * LONG_MS, 0, NULL, &call, &error));
    INVALID(redlock_call_wait(call, -1, NULL, &error), "lock");
    redlock_call_free(call);
    EVENTUALLY(redis("EXISTS a") == 0);
    redlock_client_free(client);
}

TEST(functions_without_a_status_accept_null) {
    size_t name = 1, token = 1, info = 1;
    CHECK(!redlock_lock_name(NULL, &name) && !name && !redlock_lock_name(NULL, NULL));
    CHECK(!redlock_lock_token(NULL, &token) && !token);
    CHECK(!redlock_info_name(NULL, &info) && !info);
    CHECK(!redlock_lock_fence(NULL) && !redlock_lock_remaining_ms(NULL));
    CHECK(redlock_info_kind(NULL) == REDLOCK_KIND_FREE && redlock_info_ttl_ms(NULL) == -1);
    CHECK(!redlock_info_limit(NULL) && !redlock_info_waiters(NULL) && !redlock_info_holders(NULL));
    CHECK(!redlock_info_holder_host(NULL, 0) && !redlock_info_holder_pid(NULL, 0));
    CHECK(!redlock_info_holder_ttl_ms(NULL, 0));
    CHECK(!redlock_client_counter(NULL, REDLOCK_COUNTER_ACQUIRED));
    CHECK(redlock_events_fd(NULL) == -1 && redlock_events_next(NULL, NULL) == REDLOCK_EVENT_NONE);
    CHECK(strcmp(redlock_error_message(NULL), "") == 0);
    redlock_lock_detach(NULL);
    redlock_options_renew(NULL);
    redlock_options_max_hold(NULL, 1);
    redlock_options_fence(NULL);
    redlock_options_shared(NULL);
    redlock_options_limit(NULL, 1);
    redlock_options_token(NULL, "t", 1);
    redlock_options_owner(NULL, "o", 1);
    redlock_options_also(NULL, "a", 1);
    redlock_options_free(NULL);
    redlock_client_free(NULL);
    redlock_lock_free(NULL);
    redlock_call_free(NULL);
    redlock_events_free(NULL);
    redlock_info_free(NULL);
    redlock_list_free(NULL);
    redlock_error_free(NULL);
}

TEST(an_unknown_counter_is_zero) {
    redlock_client *client = new_client();
    OK(try_with(client, "a", NULL, &error));
    CHECK(!redlock_client_counter(client, -1) && !redlock_client_counter(client, 1000));
    redlock_client_free(client);
}

TEST(a_bad_url_is_invalid) {
    const char *urls[][2] = {
        {NULL, "NULL"},           {"", ""},
        {"http://a", "redis"},    {"redis://a:port", "port"},
        {"redis://\xff", "UTF-8"}, {"redis://a?colour=red", "colour"},
    };
    for (size_t i = 0; i < COUNT(urls); i++) {
        redlock_client *client;
        CLEARS(client, redlock_client_new(urls[i][0], &client, &error), urls[i][1]);
        CLEARS(client, redlock_client_persistent(urls[i][0], &client, &error), urls[i][1]);
    }
}

TEST(a_null_empty_or_oversized_text_is_invalid) {
    redlock_client *client = new_client();
    redlock_lock *lock;
    redlock_call *call;
    redlock_info *info;
    for (size_t i = 0; i < COUNT(bad_texts); i++) {
        CLEARS(lock, lock_acquire(client, BAD_TEXT(i), LONG_MS, 0, NULL, &lock, &error), "name");
        CLEARS(call, redlock_acquire_start(client, BAD_TEXT(i), LONG_MS, 0, NULL, &call, &error),
               "name");
        CLEARS(lock, redlock_adopt(client, BAD_TEXT(i), "t", 1, NULL, &lock, &error), "name");
        CLEARS(lock, redlock_adopt(client, "a", 1, BAD_TEXT(i), NULL, &lock, &error), "token");
        CLEARS(info, redlock_inspect(client, BAD_TEXT(i), &info, &error), "name");
        INVALID(redlock_force_release(client, BAD_TEXT(i), true, NULL, &error), "name");

        redlock_options *token = renewing(), *owner = renewing(), *also = renewing();
        redlock_options_token(token, BAD_TEXT(i));
        redlock_options_owner(owner, BAD_TEXT(i));
        redlock_options_also(also, BAD_TEXT(i));
        INVALID(try_with(client, "a", token, &error), "token");
        INVALID(try_with(client, "a", owner, &error), "owner");
        INVALID(try_with(client, "a", also, &error), "name");
    }
    OK(lock_acquire(client, big, sizeof big - 1, LONG_MS, 0, NULL, &lock, &error));
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(a_ttl_out_of_range_is_invalid_and_keeps_the_lock) {
    redlock_client *client = new_client();
    redlock_lock *held = take_with(client, "held", YEAR_MS, NULL), *lock;
    redlock_call *call;
    int64_t ttls[] = {INT64_MIN, -1, 0, 9, YEAR_MS + 1, INT64_MAX};
    for (size_t i = 0; i < COUNT(ttls); i++) {
        CLEARS(lock, lock_acquire(client, "a", 1, ttls[i], 0, NULL, &lock, &error), "ttl");
        CLEARS(call, redlock_acquire_start(client, "a", 1, ttls[i], 0, NULL, &call, &error), "ttl");
        INVALID(lock_extend(held, ttls[i], &error), "ttl");
        /* Either the start or the wait may refuse it. */
        redlock_status status = redlock_extend_start(held, ttls[i], &call, NULL);
        if (call) status = redlock_call_wait(call, -1, NULL, NULL);
        CHECK(status == REDLOCK_INVALID);
        redlock_call_free(call);
    }
    OK(redlock_lock_check(held, &error));
    redlock_lock_free(held);
    redlock_client_free(client);
}

TEST(a_wait_is_minus_one_or_more) {
    redlock_client *client = new_client();
    redlock_lock *lock;
    redlock_call *call;
    CLEARS(lock, lock_acquire(client, "a", 1, LONG_MS, INT64_MIN, NULL, &lock, &error), "wait");
    CLEARS(call, redlock_acquire_start(client, "a", 1, LONG_MS, -2, NULL, &call, &error), "wait");
    OK(redlock_acquire_start(client, "a", 1, LONG_MS, INT64_MAX, NULL, &call, &error));
    CLEARS(lock, redlock_call_wait(call, -2, &lock, &error), "wait");
    OK(redlock_call_wait(call, INT64_MAX, &lock, &error));
    redlock_call_free(call);
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(a_bad_option_is_reported_by_the_acquire) {
    redlock_client *client = new_client();
    int64_t limits[] = {INT64_MIN, -1, 0, 1000001, (INT64_C(1) << 32) + 1};
    for (size_t i = 0; i < COUNT(limits); i++) {
        redlock_options *options = redlock_options_new();
        redlock_options_limit(options, limits[i]);
        INVALID(try_with(client, "a", options, &error), "limit");
    }
    int64_t holds[] = {INT64_MIN, -1, 0, LONG_MS - 1};
    for (size_t i = 0; i < COUNT(holds); i++) {
        redlock_options *options = redlock_options_new();
        redlock_options_max_hold(options, holds[i]);
        redlock_options_fence(options);
        INVALID(try_with(client, "a", options, &error), "max hold");
    }
    redlock_options *options = redlock_options_new();
    for (int i = 0; i < 1000; i++) redlock_options_also(options, (char *)&i, sizeof i);
    redlock_lock *lock;
    CLEARS(lock, redlock_adopt(client, "a", 1, "t", 1, options, &lock, &error), "option");
    INVALID(try_with(client, "a", options, &error), "1000");
    CHECK(redis("DBSIZE") == 0);

    options = redlock_options_new();
    redlock_options_max_hold(options, INT64_MAX);
    OK(try_with(client, "a", options, &error));
    redlock_client_free(client);
}
