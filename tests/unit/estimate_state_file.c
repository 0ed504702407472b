#include <zlib.h>

#include "estimate/learn/state_file.h"
#include "estimate_site.h"

struct files {
    struct buffer learned, tracked;
};

static struct cluster *site_at(int run)
{
    return steady_site(SITE_TIME + INT64_C(300) * run, 4000, 700);
}

static struct files encode(struct estimator *estimator)
{
    struct files files = {0};
    learned_state_encode(&estimator->learned, &files.learned);
    tracked_jobs_encode(&estimator->tracked, &files.tracked);
    estimator_close(estimator);
    return files;
}

/* NULL if either is refused. */
static struct estimator *decode(const struct files *files)
{
    struct estimator *estimator = xcalloc(1, sizeof *estimator);
    struct error err;
    if (learned_state_decode(&estimator->learned, files->learned.bytes, files->learned.length,
                             &err) == 0 &&
        tracked_jobs_decode(&estimator->tracked, files->tracked.bytes, files->tracked.length,
                            &err) == 0)
        return estimator;
    estimator_close(estimator);
    return NULL;
}

static void free_files(struct files *files)
{
    buffer_free(&files->learned);
    buffer_free(&files->tracked);
}

/* So a backtest, which keeps its state in memory, tells what separate runs would publish. */
START_TEST(storing_between_runs_changes_nothing)
{
    struct estimator *kept = xcalloc(1, sizeof *kept), *stored = xcalloc(1, sizeof *stored);
    for (int run = 0; run < 100; run++) {
        struct wait_estimate expected = site_train(kept, site_at(run), "atlas");
        struct wait_estimate found = site_train(stored, site_at(run), "atlas");
        ck_assert_mem_eq(&found, &expected, sizeof found);
        struct files files = encode(stored);
        ck_assert_ptr_nonnull(stored = decode(&files));
        free_files(&files);
    }
    ck_assert_mem_eq(kept->learned.regressions, stored->learned.regressions,
                     sizeof kept->learned.regressions);
    estimator_close(kept);
    estimator_close(stored);
}
END_TEST

static void mend_checksum(struct buffer *file)
{
    size_t length = file->length - 4;
    uLong crc = crc32_z(0, (const Bytef *)file->bytes, length);
    for (size_t i = 0; i < 4; i++)
        file->bytes[length + i] = (char)(crc >> 8 * i);
}

START_TEST(a_changed_byte_is_refused_or_harmless)
{
    struct estimator *estimator = xcalloc(1, sizeof *estimator);
    for (int run = 0; run < 60; run++)
        site_train(estimator, site_at(run), NULL);
    struct files files = encode(estimator);
    struct buffer *file = _i ? &files.tracked : &files.learned;
    size_t refused = 0;
    for (size_t at = 0; at < file->length - 4; at += 7) {
        file->bytes[at] ^= (char)0xc1;
        ck_assert_ptr_null(decode(&files));
        mend_checksum(file);
        if ((estimator = decode(&files)))
            ck_assert_int_ge(site_train(estimator, site_at(60), "cms").typical_s, 0);
        refused += !estimator;
        estimator_close(estimator);
        file->bytes[at] ^= (char)0xc1;
        mend_checksum(file);
    }
    ck_assert_uint_gt(refused, 0);
    free_files(&files);
}
END_TEST

UNIT_SUITE(estimate_state_file)
{
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, storing_between_runs_changes_nothing);
    tcase_add_loop_test(tests, a_changed_byte_is_refused_or_harmless, 0, 2);
}
