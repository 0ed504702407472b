#include "config/sections.h"

#include <string.h>

#include "apmon/address.h"
#include "base/clock.h"
#include "base/libldap.h"
#include "base/number.h"
#include "base/text.h"
#include "config/ce.h"
#include "model/cluster.h"
#include "model/value.h"

static int setting_starttls(struct arena *arena, char *text, void *field, struct error *err)
{
    bool flag;
    if (setting_flag(arena, text, &flag, err) < 0)
        return -1;
    *(enum starttls *)field = flag ? STARTTLS_ALWAYS : STARTTLS_NEVER;
    return 0;
}

static const struct setting ldap_settings[] = {
    SETTING(ldap_config, bind_dn, setting_dn),
    SETTING(ldap_config, password_file, setting_text),
    SETTING(ldap_config, glue2_bind_dn, setting_dn),
    SETTING(ldap_config, glue2_password_file, setting_text),
    SETTING(ldap_config, starttls, setting_starttls),
    SETTING(ldap_config, ca_file, setting_text),
    SETTING_AS("timeout", ldap_config, timeout_s, setting_interval),
    {0},
};

static const struct ldap_config ldap_defaults = {.timeout_s = UNKNOWN};

const struct section ldap_section = {"ldap", ldap_settings, &ldap_defaults, sizeof ldap_defaults};

static const struct setting priority_settings[] = {
    SETTING(priority_config, always_model, setting_flag),
    SETTING(priority_config, weight_age, setting_real),
    SETTING(priority_config, weight_fairshare, setting_real),
    SETTING_AS("max_age", priority_config, max_age_s, setting_interval),
    SETTING_AS("half_life", priority_config, half_life_s, setting_interval),
    SETTING_AS("assumed_walltime", priority_config, assumed_walltime_s, setting_duration),
    {0},
};

static const struct priority_config priority_defaults = {
    .weight_age = 1000,
    .weight_fairshare = 1000,
    .max_age_s = WEEK_S,
    .half_life_s = WEEK_S,
    .assumed_walltime_s = UNLIMITED,
};

const struct section priority_section = {"priority", priority_settings, &priority_defaults,
                                         sizeof priority_defaults};

#define SECTION(name)                                                                              \
    const struct section name##_section = {#name, name##_settings, &name##_defaults,               \
                                           sizeof name##_defaults}

/* As in PATH, or as any other list. A directory's name may hold blanks. */
static int setting_directories(struct arena *arena, char *text, void *field, struct error *err)
{
    const char **list = arena_alloc(arena, (strlen(text) + 2) * sizeof *list);
    size_t count = 0;
    for (char *blank = text; (blank = strstr(blank, " /"));)
        *blank = ':';
    for (char *word; (word = text_next_word(&text, ":,\"'"));)
        if (*(word = text_trim(word)))
            list[count++] = arena_strdup(arena, word);
    if (count == 0)
        return fail(err, "the value is missing");
    *(const char ***)field = list;
    return 0;
}

static const struct setting scheduler_settings[] = {
    SETTING(scheduler_config, backend, setting_text),
    SETTING(scheduler_config, path, setting_directories),
    SETTING(scheduler_config, replay, setting_text),
    SETTING_AS("timeout", scheduler_config, timeout_s, setting_interval),
    SETTING(scheduler_config, finished_jobs, setting_flag),
    {0},
};
static const struct scheduler_config scheduler_defaults = {.timeout_s = 30};
SECTION(scheduler);

int setting_job_memory(struct arena *arena, char *text, void *field, struct error *err)
{
    int64_t *memory_mb = &((struct job_size *)field)->memory_mb;
    if (setting_memory(arena, text, memory_mb, err) < 0 || *memory_mb == 0 ||
        *memory_mb > AMOUNT_LIMIT)
        return fail(
            err, "expected megabytes above 0, or a size such as 2000M or 4G, found '%.200s'", text);
    return 0;
}

int setting_job_walltime(struct arena *arena, char *text, void *field, struct error *err)
{
    (void)arena;
    int64_t *walltime_s = &((struct job_size *)field)->walltime_s;
    if (!setting_is_unlimited(text, walltime_s) &&
        (!parse_duration(text, walltime_s) || *walltime_s == 0 || *walltime_s > TIME_LIMIT))
        return fail(err, "expected a time such as 90m, 2d or 4:30:00, found '%.200s'", text);
    return 0;
}

int setting_job_gpus(struct arena *arena, char *text, void *field, struct error *err)
{
    struct job_size *size = field;
    const char *rest = text;
    bool counted = scan_count(&rest, &size->gpus) && size->gpus <= CORES_LIMIT;
    rest += strspn(rest, " ");
    const char *type = *rest == ':' ? rest + 1 + strspn(rest + 1, " ") : NULL;
    if (!counted || (type ? !*type : *rest != '\0'))
        return fail(err,
                    "expected a number of GPUs, with or without their type, such as 1 or 2:a100, "
                    "found '%.200s'",
                    text);
    size->gpu_type = type ? arena_strdup(arena, type) : NULL;
    return 0;
}

#define JOB_SIZE_SETTINGS(type)                                                                    \
    SETTING_AS("job_memory", type, job_size, setting_job_memory),                                  \
        SETTING_AS("job_walltime", type, job_size, setting_job_walltime),                          \
        SETTING_AS("job_gpus", type, job_size, setting_job_gpus)

static const struct setting queue_settings[] = {
    SETTING(queue_config, hidden, setting_flag),
    SETTING(queue_config, vos, setting_list),
    SETTING(queue_config, nodes, setting_list),
    JOB_SIZE_SETTINGS(queue_config),
    {0},
};
static const struct queue_config queue_defaults = {.job_size = {DEFAULT_JOB_FIELDS}};
SECTION(queue);

static int setting_issuers(struct arena *arena, char *text, void *field, struct error *err)
{
    if (setting_list(arena, text, field, err) < 0)
        return -1;
    for (const char **issuer = *(const char ***)field; *issuer; issuer++)
        if (!strstr(*issuer, "://"))
            return fail(err, "expected a URL such as https://auth.example.org/, found '%s'",
                        *issuer);
    return 0;
}

static const struct setting vo_settings[] = {
    SETTING(vo_config, groups, setting_list),
    SETTING(vo_config, users, setting_list),
    SETTING(vo_config, accounts, setting_list),
    SETTING(vo_config, fqans, setting_list),
    SETTING(vo_config, issuers, setting_issuers),
    SETTING(vo_config, max_running_jobs, setting_limit),
    SETTING(vo_config, max_running_cores, setting_limit),
    JOB_SIZE_SETTINGS(vo_config),
    SETTING(vo_config, share, setting_real),
    {0},
};
static const struct vo_config vo_defaults = {.job_size = {DEFAULT_JOB_FIELDS},
                                             .max_running_jobs = UNKNOWN,
                                             .max_running_cores = UNKNOWN,
                                             .share = 1};
SECTION(vo);

static int setting_apmon_hosts(struct arena *arena, char *text, void *field, struct error *err)
{
    if (setting_list(arena, text, field, err) < 0)
        return -1;
    struct apmon_address address;
    for (const char **host = *(const char ***)field; *host; host++)
        if (apmon_parse_address(*host, &address, err) < 0)
            return -1;
    return 0;
}

static int setting_ldap_uris(struct arena *arena, char *text, void *field, struct error *err)
{
    if (setting_list(arena, text, field, err) < 0)
        return -1;
    for (const char **uri = *(const char ***)field; *uri; uri++)
        if (!ldap_is_ldap_url(*uri))
            return fail(err, "expected a URI such as ldap://HOST:2170, found '%s'", *uri);
    return 0;
}

static const struct setting snapshot_settings[] = {
    SETTING(snapshot_config, state_dir, setting_text),
    SETTING(snapshot_config, no_state, setting_flag),
    SETTING_AS("max_age", snapshot_config, max_age_s, setting_duration),
    SETTING_AS("stale_after", snapshot_config, stale_after_s, setting_duration),
    SETTING(snapshot_config, ldif, setting_text),
    SETTING(snapshot_config, xml, setting_text),
    SETTING(snapshot_config, json, setting_text),
    SETTING(snapshot_config, statuscmd, setting_text),
    SETTING(snapshot_config, prometheus, setting_text),
    SETTING(snapshot_config, report, setting_text),
    SETTING(snapshot_config, apmon, setting_apmon_hosts),
    SETTING(snapshot_config, apmon_password_file, setting_text),
    SETTING(snapshot_config, ldap, setting_ldap_uris),
    {0},
};
static const struct snapshot_config snapshot_defaults = {.stale_after_s = 600};
SECTION(snapshot);

static const struct setting history_settings[] = {
    SETTING(history_config, enabled, setting_flag),
    SETTING_AS("keep", history_config, keep_s, setting_duration),
    SETTING_AS("compress_after", history_config, compress_after_s, setting_duration),
    SETTING_AS("gap", history_config, gap_s, setting_interval),
    {0},
};
static const struct history_config history_defaults = {
    .enabled = true, .keep_s = UNLIMITED, .compress_after_s = UNLIMITED, .gap_s = 900};
SECTION(history);

int setting_figure(enum figure figure, char *text, int64_t *value, struct error *err)
{
    int result;
    switch (figure_table[figure].unit) {
    case UNIT_STATUS:
        *value = setting_choice(text, status_names, err);
        return *value < 0 ? -1 : 0;
    case UNIT_SECONDS:
        result = setting_duration(NULL, text, value, err);
        break;
    case UNIT_MEGABYTES:
        result = setting_is_unlimited(text, value) ? 0 : setting_memory(NULL, text, value, err);
        break;
    default:
        result = setting_limit(NULL, text, value, err);
    }
    if (result == 0 && *value == UNLIMITED && !figure_is_lasting(figure))
        return fail(err, "only a limit can be unlimited");
    return result;
}
