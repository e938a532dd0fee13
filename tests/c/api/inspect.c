#include "test.h"

static redlock_info *inspect(const redlock_client *client, const char *name) {
    redlock_info *info;
    OK(redlock_inspect(client, BYTES(name), &info, &error));
    return info;
}

static int count_listed(const redlock_client *client, const char *prefix, bool foreign) {
    redlock_list *list;
    OK(redlock_list_new(client, prefix, prefix ? strlen(prefix) : 0, foreign, &list, &error));
    for (int count = 0;; count++) {
        redlock_info *info = GARBAGE;
        OK(redlock_list_next(list, &info, &error));
        if (!info) {
            redlock_list_free(list);
            return count;
        }
        CHECK(!prefix || strncmp(redlock_info_name(info, NULL), BYTES(prefix)) == 0);
        redlock_info_free(info);
    }
}

TEST(inspect_names_the_holder) {
    redlock_client *client = new_client();
    redlock_lock *lock = take_with(client, "ab", LONG_MS, NULL);
    redlock_info *info = inspect(client, "ab");
    redlock_lock_free(lock);
    redlock_client_free(client);

    char host[256];
    size_t length;
    CHECK(gethostname(host, sizeof host) == 0);
    CHECK(strcmp(redlock_info_name(info, &length), "ab") == 0 && length == 2);
    CHECK(redlock_info_kind(info) == REDLOCK_KIND_EXCLUSIVE);
    CHECK(redlock_info_ttl_ms(info) > 0 && redlock_info_ttl_ms(info) <= LONG_MS);
    CHECK(redlock_info_limit(info) == 0 && redlock_info_waiters(info) == 0);
    CHECK(redlock_info_holders(info) == 1 && redlock_info_holder_pid(info, 0) == getpid());
    CHECK(strcmp(redlock_info_holder_host(info, 0), host) == 0);
    CHECK(redlock_info_holder_ttl_ms(info, 0) > 0);
    CHECK(redlock_info_holder_permits(info, 0) == 1);
    CHECK(redlock_info_holder_state(info, 0) == REDLOCK_HOLDER_HOLDING);
    size_t past[] = {1, SIZE_MAX};
    for (size_t i = 0; i < COUNT(past); i++) {
        CHECK(!redlock_info_holder_host(info, past[i]) && !redlock_info_holder_permits(info, past[i]));
        CHECK(redlock_info_waiter_waited_ms(info, past[i]) == -1);
        CHECK(!redlock_info_holder_pid(info, past[i]) && !redlock_info_holder_ttl_ms(info, past[i]));
    }
    redlock_info_free(info);
}

TEST(inspect_tells_free_shared_and_foreign_apart) {
    redlock_client *client = new_client();
    redlock_options *options = redlock_options_new();
    redlock_options_limit(options, 3);
    redlock_lock *lock = take_with(client, "shared", LONG_MS, options);
    redis("SET foreign x");
    redlock_info *none = inspect(client, "none"), *shared = inspect(client, "shared"),
                 *foreign = inspect(client, "foreign");
    CHECK(redlock_info_kind(none) == REDLOCK_KIND_FREE && redlock_info_ttl_ms(none) == -1);
    CHECK(redlock_info_kind(shared) == REDLOCK_KIND_SHARED && redlock_info_limit(shared) == 3);
    CHECK(redlock_info_kind(foreign) == REDLOCK_KIND_FOREIGN && !redlock_info_holders(foreign));
    redlock_info_free(none);
    redlock_info_free(shared);
    redlock_info_free(foreign);
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(a_list_gives_the_locks_under_a_prefix) {
    redlock_client *client = new_client();
    redlock_lock *first = take(client, "job:1"), *second = take(client, "other");
    redis("SET job:2 x EX 100");
    CHECK(count_listed(client, "job:", false) == 1 && count_listed(client, "job:", true) == 2);
    CHECK(count_listed(client, "", false) == 2 && count_listed(client, NULL, false) == 2);
    CHECK(count_listed(client, "*", true) == 0);
    redlock_lock_free(first);
    redlock_lock_free(second);
    redlock_client_free(client);
}

TEST(force_release_frees_a_lock_and_spares_other_data) {
    redlock_client *client = new_client();
    redlock_lock *lock = take(client, "a");
    bool was_held = false;
    OK(redlock_force_release(client, "a", 1, false, &was_held, &error));
    CHECK(was_held);
    FAILS(redlock_lock_check(lock, &error), REDLOCK_LOST, "");
    OK(redlock_force_release(client, "a", 1, false, &was_held, &error));
    CHECK(!was_held);

    redis("SET a data");
    INVALID(redlock_force_release(client, "a", 1, false, NULL, &error), "");
    CHECK(redis("EXISTS a") == 1);
    OK(redlock_force_release(client, "a", 1, true, NULL, &error));
    CHECK(redis("EXISTS a") == 0);
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(a_lock_lends_its_keys_until_it_is_freed_and_has_none_past_the_last) {
    redlock_client *client = client_at("%s?timeout=30s&prefix=p:", getenv("REDIS_URL"));
    redlock_options *options = redlock_options_new();
    redlock_options_fence(options);
    redlock_options_also(options, "a\0z", 3);
    redlock_lock *lock = take_with(client, "b", LONG_MS, options);
    size_t length;
    const char *first = redlock_lock_key(lock, 0, &length);
    CHECK(redlock_lock_keys(lock) == 2 && length == 5);
    CHECK(strcmp(redlock_lock_key(lock, 1, NULL), "p:b") == 0);
    CHECK(redlock_lock_key_fence(lock, 1) == redlock_lock_fence(lock));
    CHECK(redlock_lock_kind(lock) == REDLOCK_KIND_EXCLUSIVE);
    CHECK(!redlock_lock_key(lock, 2, &length) && length == 0 && !redlock_lock_key_fence(lock, 2));
    CHECK(!redlock_lock_keys(NULL) && !redlock_lock_key(NULL, 0, NULL));
    CHECK(!redlock_lock_key_fence(NULL, 0) && redlock_lock_kind(NULL) == REDLOCK_KIND_FREE);
    OK(lock_release(lock, &error));
    CHECK(memcmp(first, "p:a\0z", 6) == 0);
    redlock_lock_free(lock);
    redlock_client_free(client);
}
