/* Reads `scontrol show config`: the settings of slurm.conf that decide whether a job starts. */
#include "backends/slurm/slurm.h"

/* clang-format off */
#define KEYS(X) \
    X(AccountingStorageEnforce) X(AccountingStorageType) X(CliFilterPlugins) X(ClusterName) \
    X(DefMemPerCPU) X(DefMemPerNode) X(GresTypes) X(JobSubmitPlugins) X(Licenses) X(MaxJobCount) \
    X(MaxMemPerCPU) X(MaxMemPerNode) X(PreemptExemptTime) X(PreemptMode) X(PreemptType) \
    X(PriorityFlags) X(PrivateData) X(ResumeProgram) X(SLURM_VERSION) X(SchedulerParameters) \
    X(SchedulerType) X(SelectType) X(SelectTypeParameters) X(SlurmUser) X(TopologyPlugin)
/* clang-format on */

SLURM_KEYS(KEYS);

static int read_setting(void *context, char *line, struct error *err)
{
    (void)err;
    struct slurm *slurm = context;
    char *part[2];
    if (text_split(line, '=', part, 2) < 2)
        return 0;
    const char *key = text_trim(part[0]);
    for (size_t i = 0; i < KEY_COUNT; i++)
        if (text_equal(key, keys[i]) && !slurm->config_values[i])
            slurm->config_values[i] = arena_strdup(&slurm->arena, text_trim(part[1]));
    return 0;
}

static int check_not_empty(void *context, struct error *err)
{
    const struct slurm *slurm = context;
    for (size_t i = 0; i < KEY_COUNT; i++)
        if (slurm->config_values[i])
            return 0;
    return fail(err, "no setting is listed");
}

struct command slurm_config_command(struct slurm *slurm)
{
    static const char *const argv[] = {"scontrol", "show", "config", NULL};
    slurm->config_values = arena_alloc(&slurm->arena, KEY_COUNT * sizeof(char *));
    return (struct command){.argv = argv,
                            .need = COMMAND_OPTIONAL,
                            .may_be_cached = true,
                            .on_line = read_setting,
                            .on_end = check_not_empty,
                            .context = slurm};
}

static int64_t release_of(const char *version)
{
    int64_t year, month;
    bool is_dated =
        scan_count(&version, &year) && *version++ == '.' && scan_count(&version, &month);
    return is_dated && year < 100 && month < 100 ? 100 * year + month : 0;
}

static void note_unjudged(struct cluster *cluster, const char *const *value)
{
    static const enum key filters[] = {JobSubmitPlugins, CliFilterPlugins};
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (!slurm_is_none(value[filters[i]]))
            cluster_note_policy(cluster, POLICY_UNJUDGED, "%s=%s may change or refuse a job",
                                keys[filters[i]], value[filters[i]]);
    if (text_matches(value[TopologyPlugin], WORDS("*/tree", "*/block")))
        cluster_note_policy(cluster, POLICY_UNJUDGED,
                            "TopologyPlugin=%s may delay a job of several nodes",
                            value[TopologyPlugin]);
}

void slurm_describe_config(struct slurm *slurm)
{
    const char *value[KEY_COUNT];
    for (size_t i = 0; i < KEY_COUNT; i++)
        value[i] = slurm->config_values[i] ? slurm->config_values[i] : "";
    const char *enforced = value[AccountingStorageEnforce], *booked = value[SelectTypeParameters];
    int64_t release = release_of(value[SLURM_VERSION]), exempt_s = 0;
    int64_t resolution_s = slurm_amount_in(value[SchedulerParameters], "bf_resolution");
    parse_clock_duration(value[PreemptExemptTime], &exempt_s);
    slurm->config = (struct slurm_config){
        .known = true,
        .release = release,
        .version = value[SLURM_VERSION],
        .cluster_name = value[ClusterName],
        .preempt_mode = value[PreemptMode],
        .slurm_uid = slurm_uid_in(value[SlurmUser]),
        .max_jobs = slurm_amount(value[MaxJobCount], UNKNOWN),
        .preempt_exempt_s = exempt_s,
        .has_database = strstr(value[AccountingStorageType], "slurmdbd") != NULL,
        .enforces_associations = slurm_lists(enforced, "associations"),
        .enforces_qos = slurm_lists(enforced, "qos"),
        .enforces_limits = slurm_lists(enforced, "limits"),
        .budgets_are_safe = slurm_lists(enforced, "safe"),
        .books_memory = strcasestr(booked, "_memory") != NULL,
        .books_sockets = strcasestr(booked, "cr_socket") != NULL,
        .books_nodes = text_equal(value[SelectType], "select/linear"),
        .default_memory = slurm_memory_of(value[DefMemPerCPU], value[DefMemPerNode]),
        .max_memory = slurm_memory_of(value[MaxMemPerCPU], value[MaxMemPerNode]),
        .has_gpus = slurm_lists(value[GresTypes], "gpu"),
        .lacks_gpus = *value[GresTypes] && !slurm_lists(value[GresTypes], "gpu"),
        .has_licences = !slurm_is_none(value[Licenses]),
        .hides_sleeping_nodes = release < 2302 && !slurm_is_none(value[ResumeProgram]) &&
                                !slurm_lists(value[PrivateData], "cloud"),
        .lacks_backfill = text_equal(value[SchedulerType], "sched/builtin"),
        .preempts_by_tier = text_equal(value[PreemptType], "preempt/partition_prio"),
        .preempts_by_qos = text_equal(value[PreemptType], "preempt/qos"),
        .has_fair_tree = !slurm_lists(value[PriorityFlags], "NO_FAIR_TREE") &&
                         !slurm_lists(value[PriorityFlags], "DEPTH_OBLIVIOUS"),
        .bills_the_most = strstr(value[PriorityFlags], "MAX_TRES") != NULL,
        .private_jobs = slurm_lists(value[PrivateData], "jobs"),
        .private_reservations = slurm_lists(value[PrivateData], "reservations"),
    };
    if (resolution_s > 0)
        slurm->cluster->backfill_resolution_s = min64(resolution_s, TIME_LIMIT);
    cluster_note_policy(slurm->cluster, POLICY_READ, "slurm.conf");
    note_unjudged(slurm->cluster, value);
}
