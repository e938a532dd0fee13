/* Usage: dlclose LIBRARY URL. Loads and unloads the library as PHP does for each
 * request, while the library's thread renews a lock. Prints nothing if all is well. */
#include <assert.h>
#include <dlfcn.h>
#include <redlock.h>
#include <unistd.h>

#define CALL(function, ...) ((__typeof__(&function))dlsym(library, #function))(__VA_ARGS__)

static int first_free_descriptor(void) {
    int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

int main(int argc, char **argv) {
    assert(argc == 3);
    redlock_lock *renewed = NULL;
    int descriptor = -1;
    uint64_t renewals = 0;
    for (uint64_t request = 1; request <= 200 || renewals == 0; request++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        assert(library);
        redlock_client *client;
        assert(CALL(redlock_client_persistent, argv[2], &client, NULL) == REDLOCK_OK);
        if (!renewed) {
            redlock_options *options = CALL(redlock_options_new, );
            CALL(redlock_options_renew, options);
            assert(CALL(lock_acquire, client, "renewed", 7, 1500, 0, options, &renewed, NULL) == 0);
            CALL(redlock_options_free, options);
            descriptor = first_free_descriptor();
        }
        redlock_lock *lock;
        assert(CALL(lock_acquire, client, "request", 7, 30000, 0, NULL, &lock, NULL) == 0);
        CALL(redlock_lock_free, lock);
        assert(CALL(redlock_lock_valid, renewed, NULL) == REDLOCK_OK);
        assert(CALL(redlock_client_counter, client, REDLOCK_COUNTER_ACQUIRED) == request + 1);
        renewals = CALL(redlock_client_counter, client, REDLOCK_COUNTER_RENEWED);
        CALL(redlock_client_free, client);
        assert(dlclose(library) == 0);
        assert(first_free_descriptor() == descriptor);
        usleep(1000);
    }
}
