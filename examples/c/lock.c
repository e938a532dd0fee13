/* Takes a lock, extends it and releases it.
 *
 *   cc lock.c $(pkg-config --cflags --libs redlock) && ./a.out [URL]
 */
#include <redlock.h>
#include <stdio.h>

int main(int argc, char **argv) {
    const char *url = argc > 1 ? argv[1] : "redis://127.0.0.1:6379";
    redlock_client *client;
    redlock_lock *lock;
    redlock_error *error;

    redlock_status status = redlock_client_new(url, &client, &error); /* connects on first use */
    if (status == REDLOCK_OK)
        status = lock_acquire(client, "order:42", 8, 10000 /* ttl_ms */, 2000 /* wait_ms */,
                              NULL /* options */, &lock, &error);
    if (status == REDLOCK_OK) {
        puts("holding order:42");
        lock_extend(lock, 10000, NULL);
        lock_release(lock, NULL); /* the handle stays valid, so a failed release can be repeated */
        redlock_lock_free(lock);
    } else {
        puts(redlock_error_message(error));
        redlock_error_free(error);
    }
    redlock_client_free(client);
    return status;
}
