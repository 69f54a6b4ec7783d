/* The RSA keys that devices know this user by. They are adb's own, so a phone that trusts adb
 * trusts devprof. */
#pragma once

#include <stdint.h>

#include "host/base/error.h"

enum {
    ADB_TOKEN_SIZE = 20,
    ADB_SIGNATURE_SIZE = 256
};

/* An array of EVP_PKEY that owns them: ~/.android/adbkey, which is made if missing, and then those
 * of $ADB_VENDOR_KEYS. */
GPtrArray *adb_keys_load(GError **error);

bool adb_keys_sign(const GPtrArray *keys, guint index, const uint8_t *token, uint8_t *signature);

/* The user's public key as a device stores it, for g_free. */
char *adb_keys_public_text(const GPtrArray *keys);
