#include "test.h"

TEST(the_library_serves_this_header) {
    CHECK(redlock_abi_version() == REDLOCK_ABI_VERSION);
    CHECK(strcmp(redlock_version(), getenv("REDLOCK_VERSION")) == 0);
}

TEST(a_name_is_any_bytes_and_is_copied) {
    redlock_client *client = new_client();
    redlock_lock *lock;
    char *name = malloc(4);
    memcpy(name, "a\0\xff\n", 4);
    OK(lock_acquire(client, name, 4, LONG_MS, 0, NULL, &lock, &error));
    CHECK(redis("EXISTS %b", name, (size_t)4) == 1);
    free(name);
    size_t length;
    const char *kept = redlock_lock_name(lock, &length);
    CHECK(length == 4 && memcmp(kept, "a\0\xff\n", 5) == 0);
    CHECK(redlock_lock_name(lock, NULL) == kept);
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(a_server_that_is_not_there_is_unavailable_and_no_password_is_shown) {
    redlock_client *client = client_at("unix://%s/none?password=hunter2", getenv("SCRATCH"));
    redlock_error *why;
    CHECK(try_with(client, "a", NULL, &why) == REDLOCK_UNAVAILABLE);
    CHECK(redlock_client_counter(client, REDLOCK_COUNTER_ERRORS) == 1);
    redlock_client_free(client);
    CHECK(strstr(redlock_error_message(why), "/none"));
    CHECK(!strstr(redlock_error_message(why), "hunter2"));
    redlock_error_free(why);
}

TEST(a_failed_release_can_be_repeated) {
    redlock_client *client = new_client();
    redlock_lock *lock = take(client, "a");
    redis("CONFIG SET min-replicas-to-write 1");
    redlock_status refused = lock_release(lock, NULL);
    redis("CONFIG SET min-replicas-to-write 0");
    CHECK(refused == REDLOCK_UNAVAILABLE);
    OK(lock_release(lock, &error));
    CHECK(redis("EXISTS a") == 0);
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(a_detached_lock_is_adopted_by_its_token_only) {
    redlock_client *client = new_client();
    redlock_lock *lock = take(client, "a");
    size_t length;
    char *token = strdup(redlock_lock_token(lock, &length));
    CHECK(strlen(token) == length);
    redlock_lock_detach(lock);
    redlock_lock_free(lock);
    FAILS(redlock_adopt(client, "a", 1, BYTES("guess"), NULL, &lock, &error), REDLOCK_LOST, "");
    CHECK(!lock);
    OK(redlock_adopt(client, "a", 1, token, length, NULL, &lock, &error));
    OK(lock_release(lock, &error));
    CHECK(redis("EXISTS a") == 0);
    free(token);
    redlock_lock_free(lock);
    redlock_client_free(client);
}

TEST(persistent_clients_share_one_connection) {
    int sockets = count_sockets();
    for (uint64_t request = 1; request <= 5; request++) {
        redlock_client *client;
        OK(redlock_client_persistent(getenv("REDIS_URL"), &client, &error));
        OK(try_with(client, "a", NULL, &error));
        CHECK(redlock_client_counter(client, REDLOCK_COUNTER_ACQUIRED) == request);
        redlock_client_free(client);
        CHECK(count_sockets() == sockets + 1);
    }
}
