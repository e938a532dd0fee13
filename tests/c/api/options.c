#include "test.h"

static redlock_options *with(void (*choose)(redlock_options *)) {
    redlock_options *options = redlock_options_new();
    choose(options);
    return options;
}

static redlock_options *with_text(void (*choose)(redlock_options *, const char *, size_t),
                                  const char *text) {
    redlock_options *options = redlock_options_new();
    char *copy = strdup(text);
    choose(options, BYTES(copy));
    free(copy);
    return options;
}

static void limit_of_two(redlock_options *options) { redlock_options_limit(options, 2); }

TEST(renewal_outlasts_the_ttl_and_ends_at_the_max_hold) {
    redlock_client *client = new_client();
    int64_t ttl = under_valgrind() ? 4000 : 1500, start = now_ms();
    redlock_options *options = redlock_options_new();
    redlock_options_max_hold(options, ttl * 3 / 2);
    redlock_lock *limited = take_with(client, "limited", ttl, options);
    redlock_lock *renewed = take_with(client, "renewed", ttl, renewing());
    EVENTUALLY(redis("EXISTS limited") == 0);
    CHECK(now_ms() - start > ttl * 5 / 4);
    FAILS(redlock_lock_valid(limited, &error), REDLOCK_LOST, "");
    OK(redlock_lock_check(renewed, &error));
    CHECK(redlock_client_counter(client, REDLOCK_COUNTER_RENEWED) >= 2);
    redlock_lock_free(limited);
    redlock_lock_free(renewed);
    redlock_client_free(client);
}

TEST(renewal_ends_with_the_file_that_it_is_tied_to) {
    redlock_client *client = new_client();
    char path[] = "/tmp/redlock-XXXXXX";
    CHECK(close(mkstemp(path)) == 0);
    redlock_lock *lock = take_with(client, "a", under_valgrind() ? 4000 : 1500, renewing());
    OK(redlock_lock_renew_while(lock, BYTES(path), &error));
    FAILS(redlock_lock_renew_while(lock, NULL, 0, &error), REDLOCK_INVALID, "`path` is NULL");
    EVENTUALLY(redlock_client_counter(client, REDLOCK_COUNTER_RENEWED) >= 4);
    CHECK(unlink(path) == 0);
    EVENTUALLY(redis("EXISTS a") == 0);
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(the_fence_rises_with_each_holder) {
    redlock_client *client = new_client();
    redlock_lock *lock = take(client, "a");
    int64_t last = redlock_lock_fence(lock);
    CHECK(last == 0);
    for (int holder = 0; holder < 3; holder++) {
        redlock_lock_free(lock);
        lock = take_with(client, "a", LONG_MS, with(redlock_options_fence));
        CHECK(redlock_lock_fence(lock) > last);
        last = redlock_lock_fence(lock);
    }
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(shared_holders_admit_each_other_but_no_exclusive_one) {
    redlock_client *client = new_client();
    redlock_lock *reader = take_with(client, "a", LONG_MS, with(redlock_options_shared));
    OK(try_with(client, "a", with(redlock_options_shared), &error));
    FAILS(try_with(client, "a", NULL, &error), REDLOCK_BUSY, "");
    redlock_lock_free(reader);
    OK(try_with(client, "a", NULL, &error));
    redlock_client_free(client);
}

TEST(a_limit_admits_that_many_holders) {
    redlock_client *client = new_client();
    redlock_lock *first = take_with(client, "a", LONG_MS, with(limit_of_two));
    redlock_lock *second = take_with(client, "a", LONG_MS, with(limit_of_two));
    FAILS(try_with(client, "a", with(limit_of_two), &error), REDLOCK_BUSY, "");
    redlock_lock_free(first);
    OK(try_with(client, "a", with(limit_of_two), &error));
    redlock_lock_free(second);
    redlock_client_free(client);
}

TEST(a_callers_token_is_stored_and_gives_no_second_hold) {
    redlock_client *client = new_client();
    redlock_lock *lock = take_with(client, "a", LONG_MS, with_text(redlock_options_token, "41"));
    CHECK(strcmp(redlock_lock_token(lock, NULL), "41") == 0 && redis("INCRBY a 0") == 41);
    FAILS(try_with(client, "a", with_text(redlock_options_token, "41"), &error), REDLOCK_BUSY, "");
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(an_owner_re_enters_and_its_last_release_frees) {
    redlock_client *client = new_client();
    redlock_lock *outer = take_with(client, "a", LONG_MS, with_text(redlock_options_owner, "me"));
    OK(try_with(client, "a", with_text(redlock_options_owner, "me"), &error));
    FAILS(try_with(client, "a", with_text(redlock_options_owner, "you"), &error), REDLOCK_BUSY, "");
    redlock_lock_free(outer);
    CHECK(redis("EXISTS a") == 0);
    redlock_client_free(client);
}

TEST(several_names_are_taken_all_or_none) {
    redlock_client *client = new_client();
    redlock_lock *both = take_with(client, "c", LONG_MS, with_text(redlock_options_also, "b"));
    CHECK(redis("EXISTS b c") == 2 && strcmp(redlock_lock_name(both, NULL), "c") == 0);
    FAILS(try_with(client, "a", with_text(redlock_options_also, "b"), &error), REDLOCK_BUSY, "");
    EVENTUALLY(redis("EXISTS a") == 0);
    redlock_lock_free(both);
    CHECK(redis("EXISTS b c") == 0);
    redlock_client_free(client);
}
