#include "backends/slurm/values.h"
#include "base/buffer.h"
#include "model/tasks.h"
#include "tests/unit/unit.h"

#define REFUSED UINT32_MAX

static const struct {
    const char *list;
    int64_t floor;
    uint32_t count;
} task_lists[] = {
    {"7", -1, 1},           {"4-10%3", -1, 7},          {"1,3,5", -1, 3},
    {"0-999:3%7", -1, 334}, {"7,9,15-19:2", -1, 5},     {"9201-10000%500", -1, 800},
    {"0-999", 299, 700},    {"1,5,10-20:5", 10, 2},     {"1-4", 9, 0},
    {"", -1, REFUSED},      {"1,", -1, REFUSED},        {"5-1", -1, REFUSED},
    {"1-9:0", -1, REFUSED}, {"1,4,9,...", -1, REFUSED}, {"0-4294967295", -1, REFUSED},
};

START_TEST(counts_tasks)
{
    uint32_t count = REFUSED;
    bool accepted = count_indices(task_lists[_i].list, task_lists[_i].floor, &count);
    ck_assert(accepted == (task_lists[_i].count != REFUSED));
    ck_assert_uint_eq(count, task_lists[_i].count);
}
END_TEST

/* NULL: refused. */
static const char *const host_lists[][2] = {
    {"", ""},
    {"wn1,gpu-a", "wn1 gpu-a "},
    {"wn[008-010,12],x", "wn008 wn009 wn010 wn12 x "},
    {"n[9-10]", "n9 n10 "},
    {"r[1-2]n[01-02]-ib,z", "r1n01-ib r1n02-ib r2n01-ib r2n02-ib z "},
    {"wn[1-", NULL},
    {"wn[2-1]", NULL},
    {"wn[]", NULL},
    {"wn[a]", NULL},
    {"a,,b", NULL},
};

static int list_host(void *out, const char *host, struct error *err)
{
    (void)err;
    buffer_printf(out, "%s ", host);
    return 0;
}

START_TEST(expands_hosts)
{
    struct buffer hosts = {0};
    struct error err;
    int result = slurm_expand_hosts(host_lists[_i][0], list_host, &hosts, &err);
    ck_assert_pstr_eq(result < 0 ? NULL : buffer_text(&hosts), host_lists[_i][1]);
    buffer_free(&hosts);
}
END_TEST

UNIT_SUITE(lists)
{
    ADD_TABLE_TEST(tests, counts_tasks, task_lists);
    ADD_TABLE_TEST(tests, expands_hosts, host_lists);
}
