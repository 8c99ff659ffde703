/* A hub on 127.0.0.1 with one model. Like the real one, it redirects small files within itself and
 * large ones to a storage host, here a second port, or the same port of 127.0.0.2. */
#pragma once

#include "runtime/hub/repository.h"
#include "tests/hub/scratch.h"

#define MODEL "owner/name"
#define COMMIT "1111111111111111111111111111111111111111"
#define NEXT_COMMIT "2222222222222222222222222222222222222222"
#define CACHED "home/hub/models--owner--name"

/* The checksums are from `git hash-object` and `sha256sum`. Byte i of the weights is i % 251. */
#define CONFIG_TEXT "{}\n"
#define CONFIG_ETAG "0967ef424bce6791893e9a57bb952f80fd536e93"
#define EMPTY_ETAG "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
#define WEIGHTS "model.safetensors"
#define WEIGHTS_ETAG "4d3870d4655ed773027a713ea136507d22e076248e0e9cc920a996039653b76f"
enum { WEIGHTS_BYTES = 3000000 };

/* A test changes and reads these between its calls. */
typedef struct {
    const char *main_commit;
    const char *weights_etag, *weights_size; /* as announced */
    int refusals, refusal_status;            /* for that many of the next requests */
    const char *refusal_code;
    bool silent, bare_404, ignores_range, corrupts, storage_on_twin;
    const char *storage_opening, *storage_refrain; /* replace its answer; the second has no end */
    int cut_after_bytes;                           /* of each body from storage, if not 0 */
    int storage_requests;                          /* that are served before storage answers 503 */

    int requests, requests_for_main, storage_heads, storage_tokens, storage_bytes;
    char token[64]; /* of the last request to the hub */
} MockHub;

extern MockHub mock;

/* A checked fixture. It enters a scratch folder, and points the environment there and here. */
void mock_start(void);
void mock_stop(void);

/* Points HF_ENDPOINT at a port of the mock's that refuses connections. */
void mock_disconnect(void);

/* Opens MODEL and finds one file. `path` may be NULL. */
bool mock_find(const char *file, char **path, Error *error);
void mock_assert_weights(const char *path);
