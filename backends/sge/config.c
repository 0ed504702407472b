/* Asks qconf for what the cell's queues, hosts and jobs refer to, and applies the queues'
 * definitions to their instances. */
#include <stdlib.h>

#include "backends/sge/cell.h"
#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"

#define NESTINGS_LIMIT 1000000 /* of one host group in another, at any depth */
#define UNCHECKED_GROUPS_LIMIT 32
#define FILTER_HINT "is there a filter in an sge_qstat file?"

void sge_note_unread(struct sge_cell *cell, const char *what, const struct error *problem)
{
    if (cell->unread.length == 0)
        cell->first_problem = *problem;
    buffer_printf(&cell->unread, "%s%s", cell->unread.length ? ", " : "", what);
    cluster_note_policy(cell->cluster, POLICY_UNREAD, "%s: %s", what, problem->message);
    cell->in_doubt = true;
}

/* A host with only part of the clients, such as wrappers that pass on a few commands, has never
 * shown the policy. It keeps its response times. */
void sge_doubt(struct sge_cell *cell, uint32_t queues)
{
    cluster_add_limit(cell->cluster, &(struct limit){.kind = LIMIT_RUNNING,
                                                     .resource = RESOURCE_CORES,
                                                     .most = UNKNOWN,
                                                     .queues = queues,
                                                     .keeps_waits = !runner_has_program(
                                                         cell->query->runner, "qrstat")});
    cell->in_doubt = true;
}

static int ask_quietly(struct sge_cell *cell, const enum sge_kind *kinds, bool afresh,
                       struct error *err)
{
    struct command *commands = xcalloc(SGE_KIND_COUNT, sizeof *commands);
    size_t count = 0;
    for (; *kinds != SGE_KIND_COUNT; kinds++)
        if (sge_objects_command(&cell->config[*kinds], *kinds, cell->query->runner,
                                &commands[count]))
            commands[count++].may_be_cached = !afresh;
    int result = count ? runner_run(cell->query->runner, commands, count, err) : 0;
    for (size_t i = 0; i < count; i++)
        sge_objects_conclude(commands[i].context, &commands[i]);
    free(commands);
    return result;
}

static int ask_for_one(struct sge_cell *cell, enum sge_kind kind, bool afresh, struct error *err)
{
    return ask_quietly(cell, (enum sge_kind[]){kind, SGE_KIND_COUNT}, afresh, err);
}

static void note_if_failed(struct sge_cell *cell, enum sge_kind kind)
{
    if (cell->config[kind].answer == SGE_FAILED)
        sge_note_unread(cell, sge_kind_words(kind), &cell->config[kind].problem);
}

int sge_ask(struct sge_cell *cell, const enum sge_kind *kinds, struct error *err)
{
    int result = ask_quietly(cell, kinds, false, err);
    for (; *kinds != SGE_KIND_COUNT; kinds++)
        if (*kinds != SGE_QUEUES) /* a cell may have none: see read_queues() */
            note_if_failed(cell, *kinds);
    return result;
}

static void want_listed(struct sge_cell *cell, enum sge_kind kind, enum sge_kind names_kind)
{
    const struct intern_table *names = &cell->config[names_kind].names;
    for (size_t i = 0; sge_knows(cell, names_kind) && i < names->count; i++)
        intern_add(&cell->config[kind].wanted, names->items[i].text);
}

/* Where there were no names to ask for, the list of them has given the answer. */
static void inherit_answer(struct sge_cell *cell, enum sge_kind kind, enum sge_kind names_kind)
{
    if (cell->config[kind].wanted.count > 0)
        return;
    cell->config[kind].answer = cell->config[names_kind].answer;
    cell->config[kind].problem = cell->config[names_kind].problem;
}

/* Host groups. */

static uint32_t add_group(struct sge_cell *cell, const char *name)
{
    size_t known = cell->group_names.count;
    uint32_t number = intern_add(&cell->group_names, name);
    if (number == known)
        APPEND(cell->groups, known)->has_members = false;
    return number;
}

static void add_member(struct sge_cell *cell, struct sge_group *group, const char *name)
{
    char *folded = text_lower(xstrdup(name));
    uint32_t host = intern_find(&cell->host_names, folded);
    if (host != NOT_FOUND)
        *APPEND(group->hosts, group->host_count) = host;
    group->has_members = true;
    free(folded);
}

/* Gives the count of the groups in it. */
static size_t resolve_group(struct sge_cell *cell, const char *name)
{
    size_t nested = 0;
    uint32_t number = add_group(cell, name);
    struct intern_table members = {0};
    intern_add(&members, name);
    for (size_t i = 0; i < members.count; i++) {
        const char *member = members.items[i].text;
        nested += i > 0 && *member == '@';
        if (*member == '@')
            sge_add_words(&members, sge_value(&cell->config[SGE_GROUPS], member, "hostlist"));
        else
            add_member(cell, &cell->groups[number], member);
    }
    intern_free(&members);
    return nested;
}

static int read_members(void *context, char *line, struct error *err)
{
    (void)err;
    struct sge_cell *cell = context;
    for (char *name; (name = text_next_word(&line, " \t,\\"));)
        add_member(cell, &cell->groups[cell->group_names.count - 1], name);
    return 0;
}

/* An empty group prints nothing, just as a command whose output was lost. */
static int confirm_empty(struct sge_cell *cell, const char *name, struct error *err)
{
    struct sge_objects group = {0};
    struct command command;
    intern_add(&group.wanted, name);
    bool asked = sge_objects_command(&group, SGE_GROUPS, cell->query->runner, &command) &&
                 runner_run(cell->query->runner, &command, 1, err) == 0;
    bool confirmed = asked && command.answered && strchr("@", *sge_value(&group, name, "hostlist"));
    sge_objects_free(&group);
    return confirmed ? 0 : fail(err, "qconf -shgrp_resolved %.80s printed nothing", name);
}

static int ask_for_group(struct sge_cell *cell, const char *name, struct error *err)
{
    /* A group can be deleted while a job still asks for it. */
    struct command command = {.argv = WORDS("qconf", "-shgrp_resolved", name),
                              .if_none = "does not exist",
                              .on_line = read_members,
                              .context = cell};
    if (intern_find(&cell->group_names, name) != NOT_FOUND)
        return 0;
    uint32_t number = add_group(cell, name);
    if (runner_run(cell->query->runner, &command, 1, err) < 0)
        return -1;
    return command.status == 0 && !cell->groups[number].has_members ? confirm_empty(cell, name, err)
                                                                    : 0;
}

/* Where one command does not show all groups, as in older recordings, the counts of jobs still
 * need those that match an expression. Owners can make up names, so few are taken on trust. */
static int ask_group_by_group(struct sge_cell *cell, const struct intern_table *expressions,
                              struct error *err)
{
    const struct sge_objects *list = &cell->config[SGE_GROUP_NAMES];
    int result = 0;
    for (size_t i = 0; i < expressions->count && result == 0; i++) {
        const char *expression = expressions->items[i].text;
        if (expressions->count <= UNCHECKED_GROUPS_LIMIT && !strpbrk(expression, "!&|() \t*?[\\"))
            result = ask_for_group(cell, expression, err);
        else if (list->answer != SGE_READ)
            result = fail(err, "%s",
                          list->answer == SGE_FAILED ? list->problem.message
                                                     : "qconf -shgrpl is not in the recording");
        else
            for (size_t name = 0; name < list->names.count && result == 0; name++)
                if (sge_pattern_matches_any_case(expression, list->names.items[name].text))
                    result = ask_for_group(cell, list->names.items[name].text, err);
    }
    return result;
}

static int read_groups(struct sge_cell *cell, bool afresh, struct error *err)
{
    struct sge_objects *groups = &cell->config[SGE_GROUPS];
    if (ask_for_one(cell, SGE_GROUP_NAMES, afresh, err) < 0)
        return -1;
    want_listed(cell, SGE_GROUPS, SGE_GROUP_NAMES);
    if (ask_for_one(cell, SGE_GROUPS, afresh, err) < 0)
        return -1;
    inherit_answer(cell, SGE_GROUPS, SGE_GROUP_NAMES);
    for (size_t i = 0, nestings = 0; groups->answer == SGE_READ && i < groups->names.count; i++)
        if ((nestings += resolve_group(cell, groups->names.items[i].text)) > NESTINGS_LIMIT)
            return fail(err,
                        "qconf -shgrp: host groups hold each other more than the limit of %d times",
                        NESTINGS_LIMIT);
    return 0;
}

/* The queues' definitions. A value is DEFAULT,[HOST=VALUE],[@GROUP=VALUE]... */

static const char *keep_setting(struct sge_cell *cell, const char *text, size_t length)
{
    length -= length > 0 && text[length - 1] == ',';
    return length == 4 && strncmp(text, "NONE", 4) == 0 ? ""
                                                        : arena_strndup(&cell->arena, text, length);
}

static void set_on_host(const struct sge_cell *cell, const char **settings, uint32_t queue,
                        uint32_t host, const char *value)
{
    FOR_INSTANCES (instance, cell, host)
        if (instance->queue == queue)
            settings[instance - cell->instances] = value;
}

static void apply_overrides(struct sge_cell *cell, const char **settings, uint32_t queue,
                            const char *text, bool of_groups)
{
    for (const char *at = text; (at = strchr(at, '['));) {
        const char *name = at + 1, *value = name + strcspn(name, "=]");
        at = value + strcspn(value, "]");
        if (*value != '=' || (*name == '@') != of_groups)
            continue;
        const char *kept = keep_setting(cell, value + 1, (size_t)(at - value - 1));
        char *place = xstrndup(name, (size_t)(value - name));
        uint32_t number = of_groups ? intern_find(&cell->group_names, place)
                                    : intern_find(&cell->host_names, text_lower(place));
        free(place);
        if (number != NOT_FOUND && !of_groups)
            set_on_host(cell, settings, queue, number, kept);
        for (size_t i = 0; number != NOT_FOUND && of_groups && i < cell->groups[number].host_count;
             i++)
            set_on_host(cell, settings, queue, cell->groups[number].hosts[i], kept);
    }
}

const char *const *sge_settings(struct sge_cell *cell, const char *key)
{
    size_t known = cell->setting_keys.count;
    uint32_t number = intern_add(&cell->setting_keys, key);
    if (number < known)
        return cell->settings[number];

    const struct cluster *cluster = cell->cluster;
    const char **settings = arena_alloc(&cell->arena, cell->instance_count * sizeof *settings);
    const char **defaults = xcalloc(cluster->queue_count, sizeof *defaults);
    for (uint32_t queue = 0; queue < cluster->queue_count; queue++) {
        const char *text = sge_value(&cell->config[SGE_QUEUES], cluster->queues[queue].name, key);
        defaults[queue] = keep_setting(cell, text, strcspn(text, "["));
        apply_overrides(cell, settings, queue, text, true);
        apply_overrides(cell, settings, queue, text, false);
    }
    for (size_t i = 0; i < cell->instance_count; i++)
        if (!settings[i])
            settings[i] = defaults[cell->instances[i].queue];
    free(defaults);
    return *APPEND(cell->settings, known) = settings;
}

static int define_hostless(struct sge_cell *cell, const char *name, struct intern_table *groups,
                           struct error *err)
{
    const struct sge_objects *definitions = &cell->config[SGE_QUEUES];
    int64_t limits_s[SGE_BUILTIN_COUNT];
    for (enum sge_builtin limit = SGE_H_RT; limit < SGE_BUILTIN_COUNT; limit++) {
        const char *key = cell->complexes[limit].name, *text = sge_value(definitions, name, key);
        if (!*text && definitions->answer == SGE_FAILED)
            return fail(err, "%s", definitions->problem.message);
        if (!*text) {
            error_set(err, "qconf -sql names the queue '%.80s', but qconf -sq does not define it",
                      name);
            return COLLECT_ASK_AGAIN;
        }
        if (!sge_parse_limit(keep_setting(cell, text, strcspn(text, "[")), &limits_s[limit]))
            return fail(err, "qconf -sq: bad %s '%.80s'", key, text);
    }
    uint32_t index = cluster_queue(cell->cluster, name);
    struct queue *queue = &cell->cluster->queues[index];
    queue->listed = true;
    queue->max_walltime_s = min64(limits_s[SGE_H_RT], limits_s[SGE_S_RT]);
    queue->max_cputime_s = min64(limits_s[SGE_H_CPU], limits_s[SGE_S_CPU]);

    size_t known = groups->count;
    sge_add_words(groups, sge_value(definitions, name, "hostlist"));
    for (size_t i = known; i < groups->count; i++)
        if (*groups->items[i].text != '@')
            return fail_hidden(
                err, "qstat does not show the queue %.80s, which has hosts; " FILTER_HINT, name);
    return 0;
}

static bool defines_all(const struct sge_cell *cell, const struct intern_table *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (!sge_has_object(&cell->config[SGE_QUEUES], names->items[i].text))
            return false;
    return true;
}

/* A queue without hosts is missing from the listing, and so is one that a filter hides. A kept
 * definition that names hosts or groups does not tell them apart. */
static bool may_be_stale(const struct sge_cell *cell, const struct intern_table *names)
{
    bool stale = !defines_all(cell, names);
    for (size_t i = 0; i < names->count; i++)
        stale |= cluster_find_queue(cell->cluster, names->items[i].text) == NOT_FOUND &&
                 *sge_value(&cell->config[SGE_QUEUES], names->items[i].text, "hostlist");
    return stale && sge_knows(cell, SGE_QUEUES);
}

/* Adds the host groups of the queues without instances to `groups`. */
static int read_queues(struct sge_cell *cell, const struct intern_table *names,
                       struct intern_table *groups, struct error *err)
{
    struct cluster *cluster = cell->cluster;
    struct sge_objects *definitions = &cell->config[SGE_QUEUES];
    for (size_t i = 0; i < cluster->queue_count; i++)
        if (intern_find(names, cluster->queues[i].name) == NOT_FOUND) {
            error_set(err, "qstat shows the queue %.80s, but qconf -sql does not",
                      cluster->queues[i].name);
            return COLLECT_ASK_AGAIN;
        }
    if (runner_state(cell->query->runner) && may_be_stale(cell, names) &&
        ask_for_one(cell, SGE_QUEUES, true, err) < 0)
        return -1;
    if (names->count == 0)
        definitions->answer = SGE_UNASKED;
    if (sge_knows(cell, SGE_QUEUES) && !defines_all(cell, names)) {
        definitions->answer = SGE_FAILED;
        error_set(&definitions->problem, "qconf -sq does not define all queues of qconf -sql");
    }

    int result = 0;
    for (size_t i = 0; i < names->count && result == 0; i++)
        if (cluster_find_queue(cluster, names->items[i].text) == NOT_FOUND)
            result = define_hostless(cell, names->items[i].text, groups, err);
    return result;
}

static bool policy_names_groups(const struct sge_cell *cell)
{
    const struct sge_objects *queues = &cell->config[SGE_QUEUES];
    for (size_t i = 0; i < queues->keys.count; i++)
        if (sge_any_value_holds(queues, queues->keys.items[i].text, "[@"))
            return true;
    return sge_any_value_holds(&cell->config[SGE_QUOTAS], "limit", "hosts");
}

/* No figure needs these groups, so one that cannot be read is passed over. */
static int check_hostless(struct sge_cell *cell, const struct intern_table *names,
                          struct error *err)
{
    if (!sge_knows(cell, SGE_GROUPS))
        ask_group_by_group(cell, names, err);
    for (size_t i = 0; i < names->count; i++) {
        uint32_t group = intern_find(&cell->group_names, names->items[i].text);
        if (group != NOT_FOUND && cell->groups[group].has_members)
            return fail_hidden(err,
                               "qstat does not show a queue on the hosts of %.80s; " FILTER_HINT,
                               names->items[i].text);
    }
    return 0;
}

static int read_queues_and_groups(struct sge_cell *cell, const struct intern_table *queue_names,
                                  struct error *err)
{
    struct intern_table of_hostless = {0}, of_jobs = {0};
    for (size_t i = 0; i < cell->term_keys.count; i++) {
        const char *at = strchr(cell->terms[i].value, '@');
        if (cell->terms[i].kind == SGE_ASKS_QUEUE && at && at[1] == '@')
            intern_add(&of_jobs, at + 1);
    }
    int result = read_queues(cell, queue_names, &of_hostless, err);
    bool in_policy = policy_names_groups(cell);
    if (result == 0 && (of_hostless.count > 0 || of_jobs.count > 0 || in_policy))
        result = read_groups(cell, of_hostless.count > 0, err);
    if (result == 0 && !sge_knows(cell, SGE_GROUPS))
        result = ask_group_by_group(cell, &of_jobs, err);
    if (result == 0)
        result = check_hostless(cell, &of_hostless, err);
    intern_free(&of_hostless);
    intern_free(&of_jobs);

    note_if_failed(cell, SGE_QUEUES);
    if (cell->config[SGE_GROUPS].answer == SGE_FAILED && in_policy) {
        note_if_failed(cell, SGE_GROUPS);
        sge_doubt(cell, ALL_QUEUES);
    }
    return result;
}

/* What the queues and hosts refer to. */

static void want_settings(struct sge_cell *cell, enum sge_kind kind, const char *key)
{
    const char *const *settings = sge_settings(cell, key);
    for (size_t i = 0; i < cell->instance_count; i++)
        if (i == 0 || settings[i] != settings[i - 1])
            sge_add_words(&cell->config[kind].wanted, settings[i]);
}

static bool is_reachable(const struct sge_cell *cell, uint32_t host)
{
    return cell->instances[cell->hosts[host].first_instance].condition != SGE_UNREACHABLE;
}

/* qconf stops at a host whose name no longer resolves. So the unreachable ones come last, and
 * no figure needs them. */
static int read_hosts(struct sge_cell *cell, struct error *err)
{
    struct sge_objects *hosts = &cell->config[SGE_HOSTS];
    intern_add(&hosts->wanted, "global");
    for (uint32_t host = 0; host < cell->host_names.count; host++)
        if (is_reachable(cell, host))
            intern_add(&hosts->wanted, sge_host_name(cell, host));
    size_t needed = hosts->wanted.count, shown = 0;
    for (uint32_t host = 0; host < cell->host_names.count; host++)
        intern_add(&hosts->wanted, sge_host_name(cell, host));

    want_settings(cell, SGE_PES, "pe_list");
    if (ask_quietly(cell, (enum sge_kind[]){SGE_HOSTS, SGE_PES, SGE_KIND_COUNT}, false, err) < 0)
        return -1;
    while (shown < needed && sge_has_object(hosts, hosts->wanted.items[shown].text))
        shown++;
    if (shown == needed)
        hosts->answer = SGE_READ;
    note_if_failed(cell, SGE_HOSTS);
    note_if_failed(cell, SGE_PES);
    return 0;
}

static bool names_a_list(struct sge_cell *cell)
{
    bool named = sge_any_value_holds(&cell->config[SGE_QUOTAS], "limit", "@") ||
                 cell->config[SGE_PROJECT_NAMES].names.count > 0;
    static const enum sge_kind kinds[] = {SGE_CONFIGURATION, SGE_QUEUES, SGE_HOSTS, SGE_PES};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        named = named || sge_any_value_holds(&cell->config[kinds[i]], "user_lists", "") ||
                sge_any_value_holds(&cell->config[kinds[i]], "xuser_lists", "");
    return named;
}

static int read_owners(struct sge_cell *cell, struct error *err)
{
    enum sge_kind lists[] = {SGE_KIND_COUNT, SGE_KIND_COUNT, SGE_KIND_COUNT}, *next = lists;
    const char *enforced = sge_value(&cell->config[SGE_CONFIGURATION], "", "enforce_user");
    if (names_a_list(cell))
        *next++ = SGE_LIST_NAMES;
    if (cell->config[SGE_PROJECT_NAMES].names.count > 0 || sge_is_true(enforced))
        *next = SGE_USER_NAMES;
    if (sge_ask(cell, lists, err) < 0)
        return -1;

    static const enum sge_kind pairs[][2] = {{SGE_LISTS, SGE_LIST_NAMES},
                                             {SGE_PROJECTS, SGE_PROJECT_NAMES},
                                             {SGE_USERS, SGE_USER_NAMES}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        want_listed(cell, pairs[i][0], pairs[i][1]);
    /* The scheduler looks ahead only where it keeps a schedule. */
    if (cell->max_reservations > 0 || cell->grant_count > 0)
        want_settings(cell, SGE_CALENDARS, "calendar");
    int result = SGE_ASK(cell, err, SGE_LISTS, SGE_PROJECTS, SGE_USERS, SGE_CALENDARS);
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        inherit_answer(cell, pairs[i][0], pairs[i][1]);
    return result;
}

int sge_read_config(struct sge_cell *cell, const struct intern_table *queue_names,
                    struct error *err)
{
    int result = read_queues_and_groups(cell, queue_names, err);
    if (result == 0)
        result = read_hosts(cell, err);
    if (result == 0)
        result = read_owners(cell, err);

    static const enum sge_kind for_all[] = {SGE_COMPLEXES, SGE_CONFIGURATION, SGE_SCHEDULER,
                                            SGE_QUEUES,    SGE_QUOTAS,        SGE_HOSTS,
                                            SGE_PROJECTS,  SGE_USERS};
    for (size_t i = 0; i < COUNT_OF(for_all); i++)
        if (cell->config[for_all[i]].answer == SGE_FAILED)
            sge_doubt(cell, ALL_QUEUES);
    return result;
}
