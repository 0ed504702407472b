#include "base/number.h"
#include "capacity/timeline.h"
#include "unit.h"

#define SECONDS 2000
#define CORES 8

static int64_t next_random(uint64_t *seed, int64_t below)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*seed >> 33) % below;
}

static int64_t fewest_in(const int64_t *free_at, int64_t start, int64_t duration_s)
{
    int64_t fewest = CORES;
    for (int64_t time = start; time < start + duration_s; time++)
        fewest = min64(fewest, free_at[time]);
    return fewest;
}

START_TEST(agrees_with_a_count_for_every_second)
{
    uint64_t seed = (uint64_t)_i;
    int64_t free_at[SECONDS];
    for (size_t time = 0; time < SECONDS; time++)
        free_at[time] = time < 30 ? 3 : CORES;
    struct profile profile = {0};
    profile_reset(&profile, 0, 3);
    profile_release(&profile, 30, CORES - 3);

    for (int job = 0; job < 40; job++) {
        int64_t cores = 1 + next_random(&seed, CORES), duration_s = 1 + next_random(&seed, 40);
        int64_t not_before = next_random(&seed, 50), start = not_before;
        ck_assert_int_eq(profile_fewest_free(&profile, start, duration_s),
                         fewest_in(free_at, start, duration_s));
        while (fewest_in(free_at, start, duration_s) < cores)
            start++;
        ck_assert_int_eq(profile_earliest(&profile, not_before, duration_s, cores), start);
        profile_reserve(&profile, start, duration_s, cores);
        for (int64_t time = start; time < start + duration_s; time++)
            free_at[time] -= cores;
    }
    profile_free(&profile);
}
END_TEST

START_TEST(knows_holes_and_jobs_without_end)
{
    struct profile profile = {0};
    profile_reset(&profile, 100, 4);
    profile_reserve(&profile, 160, UNLIMITED, 3);
    ck_assert_int_eq(profile_hole_length(&profile, 110, 2), 50);
    ck_assert_int_eq(profile_hole_length(&profile, 110, 1), UNLIMITED);
    ck_assert_int_eq(profile_hole_length(&profile, 170, 2), 0);
    ck_assert_int_eq(profile_earliest(&profile, 100, 60, 2), 100);
    ck_assert_int_eq(profile_earliest(&profile, 100, 61, 2), UNLIMITED);
    ck_assert_int_eq(profile_earliest(&profile, 100, UNLIMITED, 1), 100);
    profile_free(&profile);
}
END_TEST

UNIT_SUITE(estimate_profile)
{
    tcase_add_loop_test(tests, agrees_with_a_count_for_every_second, 0, 5);
    tcase_add_test(tests, knows_holes_and_jobs_without_end);
}
