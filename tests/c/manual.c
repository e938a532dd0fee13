/* Gives the fragments in docs/c.md the `client` that they use. */
#include <redlock.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    redlock_client *client;
    if (redlock_client_new(getenv("REDIS_URL"), &client, NULL) != REDLOCK_OK) return 1;
#ifdef BLOCK
#include BLOCK
#endif
    redlock_client_free(client);
    return 0;
}
