#include "host/link/adb/keys.h"

#include <errno.h>
#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <unistd.h>

enum {
    KEY_BITS = 2048,
    KEY_BYTES = KEY_BITS / 8,
    WORD_BITS = 32
};

/* Little-endian throughout. The device is spared the set-up for Montgomery multiplication. */
typedef struct {
    uint32_t modulus_words;
    uint8_t negative_inverse[4]; /* -1/n mod 2^32 */
    uint8_t modulus[KEY_BYTES];
    uint8_t r_squared[KEY_BYTES]; /* 2^4096 mod n */
    uint8_t exponent[4];
} PublicBlob;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIGNUM, BN_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BN_CTX, BN_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY_CTX, EVP_PKEY_CTX_free)

static char *public_text(const EVP_PKEY *key)
{
    g_autoptr(BN_CTX) context = BN_CTX_new();
    g_autoptr(BIGNUM) modulus = NULL;
    g_autoptr(BIGNUM) exponent = NULL;
    EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_RSA_N, &modulus);
    EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_RSA_E, &exponent);

    g_autoptr(BIGNUM) word = BN_new();
    g_autoptr(BIGNUM) inverse = BN_new();
    BN_set_bit(word, WORD_BITS);
    BN_mod_inverse(inverse, modulus, word, context);
    BN_sub(inverse, word, inverse);

    g_autoptr(BIGNUM) r_squared = BN_new();
    BN_set_bit(r_squared, 2 * KEY_BITS);
    BN_mod(r_squared, r_squared, modulus, context);

    PublicBlob blob = {.modulus_words = GUINT32_TO_LE(KEY_BITS / WORD_BITS)};
    BN_bn2lebinpad(inverse, blob.negative_inverse, sizeof blob.negative_inverse);
    BN_bn2lebinpad(modulus, blob.modulus, sizeof blob.modulus);
    BN_bn2lebinpad(r_squared, blob.r_squared, sizeof blob.r_squared);
    BN_bn2lebinpad(exponent, blob.exponent, sizeof blob.exponent);
    g_autofree char *encoded = g_base64_encode((const guchar *)&blob, sizeof blob);
    return g_strdup_printf("%s %s@%s", encoded, g_get_user_name(), g_get_host_name());
}

char *adb_keys_public_text(const GPtrArray *keys)
{
    return public_text(keys->pdata[0]);
}

bool adb_keys_sign(const GPtrArray *keys, guint index, const uint8_t *token, uint8_t *signature)
{
    /* The token stands for a SHA-1 digest, and is not hashed again. */
    g_autoptr(EVP_PKEY_CTX) context = EVP_PKEY_CTX_new(keys->pdata[index], NULL);
    size_t size = ADB_SIGNATURE_SIZE;
    return context && EVP_PKEY_sign_init(context) > 0 &&
           EVP_PKEY_CTX_set_signature_md(context, EVP_sha1()) > 0 &&
           EVP_PKEY_sign(context, signature, &size, token, ADB_TOKEN_SIZE) > 0;
}

static bool add_key(GPtrArray *keys, const char *path)
{
    char no_passphrase[] = "";
    g_autoptr(BIO) file = BIO_new_file(path, "re");
    g_autoptr(EVP_PKEY) key =
        file ? PEM_read_bio_PrivateKey(file, NULL, NULL, no_passphrase) : NULL;
    if (!key || !EVP_PKEY_is_a(key, "RSA") || EVP_PKEY_get_bits(key) != KEY_BITS)
        return false;
    g_ptr_array_add(keys, g_steal_pointer(&key));
    return true;
}

/* Of several processes that get here at once, one makes the key that all of them use. */
static bool create_key(const char *path, GError **error)
{
    g_autoptr(EVP_PKEY) key = EVP_RSA_gen(KEY_BITS);
    g_autoptr(BIO) memory = BIO_new(BIO_s_mem());
    if (!key || !PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL))
        return FAIL(error, STATUS_FAILED, "cannot generate an RSA key for ADB");
    char *pem = NULL;
    const long size = BIO_get_mem_data(memory, &pem);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *draft = g_strdup_printf("%s.%08x", path, g_random_int());
    g_autoptr(GError) failure = NULL;
    g_mkdir_with_parents(folder, 0750);
    if (!g_file_set_contents_full(draft, pem, size, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &failure))
        return FAIL(error, STATUS_FAILED, "cannot create the ADB key %s: %s", path,
                    failure->message);
    const int outcome = link(draft, path) == 0 ? 0 : errno;
    unlink(draft);
    if (outcome == 0) {
        g_autofree char *public_path = g_strconcat(path, ".pub", NULL);
        g_autofree char *text = public_text(key);
        g_file_set_contents(public_path, text, -1, NULL);
    } else if (outcome != EEXIST) {
        return FAIL(error, STATUS_FAILED, "cannot create the ADB key %s: %s", path,
                    g_strerror(outcome));
    }
    return true;
}

static void add_vendor_keys(GPtrArray *keys, const char *place)
{
    g_autoptr(GDir) folder = g_dir_open(place, 0, NULL);
    if (!folder)
        add_key(keys, place);
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(place, name, NULL);
        if (g_str_has_suffix(name, ".adb_key"))
            add_key(keys, path);
    }
}

GPtrArray *adb_keys_load(GError **error)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func((GDestroyNotify)EVP_PKEY_free);
    g_autofree char *path = g_build_filename(g_get_home_dir(), ".android", "adbkey", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && !create_key(path, error))
        return NULL;
    if (!add_key(keys, path)) {
        error_set(error, STATUS_FAILED,
                  "cannot read %s as a %d-bit RSA key; move it away to have a new one made", path,
                  KEY_BITS);
        return NULL;
    }
    const char *vendor = g_getenv("ADB_VENDOR_KEYS");
    g_auto(GStrv) places = g_strsplit(vendor ? vendor : "", ":", -1);
    for (char **place = places; *place; place++)
        add_vendor_keys(keys, *place);
    return g_steal_pointer(&keys);
}
