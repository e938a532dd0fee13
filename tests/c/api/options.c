#include "test.h"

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
