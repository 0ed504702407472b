#include "estimate/codec.h"
#include "estimate/stored.h"
#include "estimate_site.h"

struct files {
    struct buffer knowledge, watch;
};

static struct cluster *site_at(int run)
{
    return steady_site(SITE_TIME + INT64_C(300) * run, 4000, 700);
}

static struct files encode(struct estimator *estimator)
{
    struct files files = {0};
    knowledge_encode(&estimator->knowledge, &files.knowledge);
    watch_encode(&estimator->watch, &files.watch);
    estimator_close(estimator);
    return files;
}

/* NULL if either is refused. */
static struct estimator *decode(const struct files *files)
{
    struct estimator *estimator = xcalloc(1, sizeof *estimator);
    struct error err;
    if (knowledge_decode(&estimator->knowledge, files->knowledge.bytes, files->knowledge.length,
                         &err) == 0 &&
        watch_decode(&estimator->watch, files->watch.bytes, files->watch.length, &err) == 0)
        return estimator;
    estimator_close(estimator);
    return NULL;
}

static void free_files(struct files *files)
{
    buffer_free(&files->knowledge);
    buffer_free(&files->watch);
}

/* So a backtest, which keeps its state in memory, tells what separate runs would publish. */
START_TEST(storing_between_runs_changes_nothing)
{
    struct estimator *kept = xcalloc(1, sizeof *kept), *stored = xcalloc(1, sizeof *stored);
    for (int run = 0; run < 100; run++) {
        struct wait_estimate expected = site_teach(kept, site_at(run), "atlas");
        struct wait_estimate found = site_teach(stored, site_at(run), "atlas");
        ck_assert_mem_eq(&found, &expected, sizeof found);
        struct files files = encode(stored);
        ck_assert_ptr_nonnull(stored = decode(&files));
        free_files(&files);
    }
    ck_assert_mem_eq(kept->knowledge.models, stored->knowledge.models,
                     sizeof kept->knowledge.models);
    estimator_close(kept);
    estimator_close(stored);
}
END_TEST

static void mend_checksum(struct buffer *file)
{
    buffer_truncate(file, file->length - 4);
    codec_end_writing(&(struct codec){.out = file});
}

START_TEST(a_changed_byte_is_refused_or_harmless)
{
    struct estimator *estimator = xcalloc(1, sizeof *estimator);
    for (int run = 0; run < 60; run++)
        site_teach(estimator, site_at(run), NULL);
    struct files files = encode(estimator);
    struct buffer *file = _i ? &files.watch : &files.knowledge;
    size_t refused = 0;
    for (size_t at = 0; at < file->length - 4; at += 7) {
        file->bytes[at] ^= (char)0xc1;
        ck_assert_ptr_null(decode(&files));
        mend_checksum(file);
        if ((estimator = decode(&files)))
            ck_assert_int_ge(site_teach(estimator, site_at(60), "cms").typical_s, 0);
        refused += !estimator;
        estimator_close(estimator);
        file->bytes[at] ^= (char)0xc1;
        mend_checksum(file);
    }
    ck_assert_uint_gt(refused, 0);
    free_files(&files);
}
END_TEST

UNIT_SUITE(estimate_stored)
{
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, storing_between_runs_changes_nothing);
    tcase_add_loop_test(tests, a_changed_byte_is_refused_or_harmless, 0, 2);
}
