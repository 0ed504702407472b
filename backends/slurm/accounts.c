/* Reads who may submit, and under which limits. `scontrol show assoc_mgr` has the associations and
 * QOS with their use; sacctmgr adds what it lacks, and changes rarely. */
#include <stdlib.h>

#include "backends/slurm/slurm.h"

#define RECORDS_LIMIT 1000000
#define TRES_LIMIT 1000 /* in one list: each is held against all others */
#define COLUMNS_LIMIT 64
#define UNKNOWN_UID INT64_C(4294967294) /* the controller knows no such user */

const char *const slurm_limit_names[] = {SLURM_LIMITS(SLURM_KEY_TEXT)};

struct slurm_accounts {
    const char *argv[8];
    struct intern_table operators; /* uids */
    struct intern_table keys;      /* of sacctmgr's associations: see key_of() */
    struct allowed_qos {
        const char *list, *usual;
    } * allowed; /* by number in keys */
    struct buffer key;
    char *headings[COLUMNS_LIMIT]; /* of sacctmgr's QOS */
    size_t heading_count;
    bool has_long_list; /* of TRES */
};

static enum slurm_limit_type type_named(const char *name)
{
    enum slurm_limit_type type = 0;
    while (type < SLURM_LIMIT_TYPES && !text_equal(name, slurm_limit_names[type]))
        type++;
    return type;
}

static struct slurm_limit *find_limit(const struct slurm_limits *limits, enum slurm_limit_type type,
                                      const char *tres)
{
    for (size_t i = 0; i < limits->count; i++)
        if (limits->items[i].type == type && text_equal(limits->items[i].tres, tres))
            return &limits->items[i];
    return NULL;
}

/* `text` is LIMIT or LIMIT(USED), with N or nothing for no limit. */
static void read_limit(struct slurm *slurm, struct slurm_limit limit, const char *text,
                       struct slurm_limits *limits)
{
    const char *bracket = strchr(text, '(');
    limit.most = slurm_amount(text, UNLIMITED);
    limit.used = bracket ? slurm_amount(bracket + 1, UNKNOWN) : UNKNOWN;
    struct slurm_limit *budget =
        limit.type == GrpTRESRunMins ? find_limit(limits, GrpTRESMins, limit.tres) : NULL;
    if (budget)
        budget->booked = max64(limit.used, 0);
    if (limit.most == UNLIMITED)
        return;
    limit.tres = arena_strdup(&slurm->arena, limit.tres);
    *APPEND(limits->items, limits->count) = limit;
}

/* Nearly all of the text says that there is no limit. */
static bool has_amount(const char *list)
{
    while ((list = strchr(list, '=')) && *++list == 'N')
        continue;
    return list != NULL;
}

static void read_limits(struct slurm *slurm, enum slurm_limit_type type, const char *holder,
                        char *text, struct slurm_limits *limits)
{
    struct slurm_limit limit = {.type = type, .tres = "", .holder = holder};
    if (!strchr(text, '=')) {
        read_limit(slurm, limit, text, limits);
    } else if (has_amount(text) || (type == GrpTRESRunMins && limits->count > 0)) {
        size_t count = 0;
        for (char *item, *part[2]; (item = text_next_word(&text, ","));) {
            if (++count > TRES_LIMIT) {
                slurm->accounts->has_long_list = true;
                return;
            }
            limit.tres = item;
            if (text_split(item, '=', part, 2) == 2)
                read_limit(slurm, limit, part[1], limits);
        }
    }
}

/* Of "atlas(12)". */
static const char *keep_name(struct slurm *slurm, const char *text)
{
    return *text ? arena_strndup(&slurm->arena, text, strcspn(text, "(")) : "";
}

static void read_association(struct slurm *slurm, char *line)
{
    struct slurm_association *added = APPEND(slurm->associations, slurm->association_count);
    added->account = added->user = added->partition = added->parent = added->qos = "";
    for (char *word, *part[2]; (word = text_next_word(&line, " "));) {
        if (text_split(word, '=', part, 2) < 2 || !*part[1])
            continue;
        enum slurm_limit_type type = type_named(word);
        if (type < SLURM_LIMIT_TYPES) {
            read_limits(slurm, type, NULL, part[1], &added->limits);
        } else if (text_equal(word, "Account")) {
            added->account = keep_name(slurm, part[1]);
        } else if (text_equal(word, "UserName")) {
            added->user = keep_name(slurm, part[1]);
            added->uid = slurm_uid_in(part[1]);
        } else if (text_equal(word, "Partition")) {
            added->partition = keep_name(slurm, part[1]);
        } else if (text_equal(word, "ParentAccount")) {
            added->parent = keep_name(slurm, part[1]);
        } else if (text_equal(word, "DefAssoc")) {
            added->is_default = text_equal(part[1], "Yes");
        } else if (text_equal(word, "Comment")) {
            break;
        }
    }
}

static struct slurm_qos *add_qos(struct slurm *slurm, const char *name)
{
    size_t known = slurm->qos_names.count;
    uint32_t number = intern_add_bytes(&slurm->qos_names, name, strcspn(name, "("));
    if (number == known)
        *APPEND(slurm->qos, known) = (struct slurm_qos){slurm->qos_names.items[number].text, "", "",
                                                        .preempt_mode = "cluster"};
    return &slurm->qos[number];
}

const struct slurm_qos *slurm_find_qos(const struct slurm *slurm, const char *name)
{
    uint32_t number = intern_find(&slurm->qos_names, name);
    return number == NOT_FOUND ? NULL : &slurm->qos[number];
}

/* Each account and user that has used the QOS follows it, as NAME={MaxJobsPA=3(1) ...}. */
static void read_qos_use(struct slurm *slurm, char *line)
{
    struct slurm_qos *qos = add_qos(slurm, text_next_word(&line, " ") + strlen("QOS="));
    const char *holder = NULL;
    for (char *word, *part[2]; (word = text_next_word(&line, " "));) {
        char *brace = strstr(word, "={");
        if (brace) {
            holder = arena_strndup(&slurm->arena, word, strcspn(word, "(="));
            word = brace + 2;
        }
        enum slurm_limit_type type =
            text_split(word, '=', part, 2) == 2 ? type_named(word) : SLURM_LIMIT_TYPES;
        if (type < SLURM_LIMIT_TYPES && (type >= MaxJobsPU) == (holder != NULL))
            read_limits(slurm, type, holder, part[1], holder ? &qos->uses : &qos->limits);
    }
}

static int read_record(void *context, char *line, struct error *err)
{
    struct slurm *slurm = context;
    if (slurm->association_count + slurm->qos_names.count >= RECORDS_LIMIT)
        return fail(err, "more than the limit of %d associations", RECORDS_LIMIT);
    if (text_starts_with(line, "ClusterName=")) {
        read_association(slurm, line);
    } else if (text_starts_with(line, "QOS=")) {
        read_qos_use(slurm, line);
    } else if (text_starts_with(line, "UserName=") && (strstr(line, " AdminLevel=Operator") ||
                                                       strstr(line, " AdminLevel=Administrator"))) {
        int64_t uid = slurm_uid_in(text_next_word(&line, " "));
        intern_add_bytes(&slurm->accounts->operators, &uid, sizeof uid);
    }
    return 0;
}

static int check_associations(void *context, struct error *err)
{
    const struct slurm *slurm = context;
    return slurm->association_count ? 0 : fail(err, "no association is listed");
}

bool slurm_is_operator(const struct slurm *slurm, int64_t uid)
{
    return uid != UNKNOWN &&
           (uid == 0 || uid == slurm->config.slurm_uid ||
            (slurm->accounts &&
             intern_find_bytes(&slurm->accounts->operators, &uid, sizeof uid) != NOT_FOUND));
}

/* Valid until the next call. */
static const char *key_of(struct slurm_accounts *accounts, const char *account, const char *user,
                          const char *partition)
{
    buffer_truncate(&accounts->key, 0);
    for (const char *const *part = WORDS(account, "|", user, "|", partition); *part; part++)
        buffer_add_text(&accounts->key, *part);
    return accounts->key.bytes;
}

static int read_allowed_qos(void *context, char *line, struct error *err)
{
    struct slurm *slurm = context;
    struct slurm_accounts *accounts = slurm->accounts;
    char *field[5];
    size_t known = accounts->keys.count;
    if (slurm_split(line, field, COUNT_OF(field), err) < 0)
        return -1;
    if (known == RECORDS_LIMIT)
        return fail(err, "more than the limit of %d associations", RECORDS_LIMIT);
    if (intern_add(&accounts->keys, key_of(accounts, field[0], field[1], field[2])) == known)
        *APPEND(accounts->allowed, known) = (struct allowed_qos){
            arena_strdup(&slurm->arena, field[3]), arena_strdup(&slurm->arena, field[4])};
    return 0;
}

static const struct allowed_qos *find_allowed(struct slurm_accounts *accounts, const char *account,
                                              const char *user, const char *partition)
{
    uint32_t number = intern_find(&accounts->keys, key_of(accounts, account, user, partition));
    return number == NOT_FOUND ? NULL : &accounts->allowed[number];
}

static int check_root(void *context, struct error *err)
{
    if (!find_allowed(((struct slurm *)context)->accounts, "root", "", ""))
        return fail(err,
                    "the account root is not listed; PrivateData in slurmdbd.conf can hide it");
    return 0;
}

static void read_qos_field(struct slurm *slurm, struct slurm_qos *qos, const char *heading,
                           char *text)
{
    enum slurm_limit_type type = text_equal(heading, "MaxSubmitPU")   ? MaxSubmitJobsPU
                                 : text_equal(heading, "MaxSubmitPA") ? MaxSubmitJobsPA
                                                                      : type_named(heading);
    double factor;
    if (type >= MaxJobsPU && type < SLURM_LIMIT_TYPES)
        read_limits(slurm, type, NULL, text, &qos->limits);
    else if (text_equal(heading, "Flags"))
        qos->flags = arena_strdup(&slurm->arena, text);
    else if (text_equal(heading, "Preempt"))
        qos->preempts = arena_strdup(&slurm->arena, text);
    else if (text_equal(heading, "PreemptMode"))
        qos->preempt_mode = arena_strdup(&slurm->arena, text);
    else if (text_equal(heading, "GraceTime"))
        parse_clock_duration(text, &qos->grace_s);
    else if (text_equal(heading, "UsageFactor"))
        qos->is_free = parse_real(text, &factor) && factor == 0;
}

/* Releases differ in their columns, so the headings name them. */
static int read_qos(void *context, char *line, struct error *err)
{
    struct slurm *slurm = context;
    struct slurm_accounts *accounts = slurm->accounts;
    if (accounts->heading_count == 0) {
        if (!text_starts_with(line, "Name|"))
            return fail(err, "expected headings, found '%.80s'", line);
        accounts->heading_count =
            text_split(arena_strdup(&slurm->arena, line), '|', accounts->headings, COLUMNS_LIMIT);
        return 0;
    }
    char *field[COLUMNS_LIMIT];
    if (slurm_split(line, field, accounts->heading_count, err) < 0)
        return -1;
    struct slurm_qos *qos = add_qos(slurm, field[0]);
    for (size_t i = 1; i < accounts->heading_count; i++)
        read_qos_field(slurm, qos, accounts->headings[i], field[i]);
    return 0;
}

static int check_headings(void *context, struct error *err)
{
    return ((struct slurm *)context)->accounts->heading_count ? 0 : fail(err, "no QOS is listed");
}

void slurm_accounts_commands(struct slurm *slurm, struct command commands[SLURM_ACCOUNT_COMMANDS])
{
    static const char *const associations[] = {"scontrol", "--oneliner", "show", "assoc_mgr", NULL};
    static const char *const qos[] = {"sacctmgr", "--parsable2", "show", "qos", NULL};
    struct slurm_accounts *accounts = slurm->accounts = xcalloc(1, sizeof *slurm->accounts);
    buffer_printf(&accounts->key, "cluster=%s", slurm->config.cluster_name);
    memcpy(accounts->argv,
           WORDS("sacctmgr", "--noheader", "--parsable2", "show", "assoc",
                 arena_strdup(&slurm->arena, accounts->key.bytes),
                 "format=Account,User,Partition,QOS,DefaultQOS"),
           sizeof accounts->argv);
    commands[SLURM_ASSOCIATIONS] = (struct command){
        .argv = associations, .on_line = read_record, .on_end = check_associations};
    commands[SLURM_DEFAULT_QOS] =
        (struct command){.argv = accounts->argv, .on_line = read_allowed_qos, .on_end = check_root};
    commands[SLURM_QOS] =
        (struct command){.argv = qos, .on_line = read_qos, .on_end = check_headings};
    for (size_t i = 0; i < SLURM_ACCOUNT_COMMANDS; i++) {
        commands[i].need = COMMAND_OPTIONAL;
        commands[i].may_be_cached = i != SLURM_ASSOCIATIONS;
        commands[i].context = slurm;
    }
}

/* As Slurm chooses it. An association that is newer than sacctmgr's list has that of its account.
 */
static const char *default_qos(struct slurm *slurm, const struct slurm_association *association)
{
    struct slurm_accounts *accounts = slurm->accounts;
    const struct allowed_qos *root = find_allowed(accounts, "root", "", "");
    const struct allowed_qos *own =
        find_allowed(accounts, association->account, association->user, association->partition);
    const struct owner owner = {.account = association->account};
    const char *account;
    for (size_t nth = 0;
         !own && (account = owner_name(slurm->cluster, &owner, HOLDER_ACCOUNT, nth)); nth++)
        own = find_allowed(accounts, account, "", "");
    own = own ? own : root;
    if (*own->usual)
        return own->usual;
    if (*own->list && !strchr(own->list, ','))
        return own->list;
    const char *usual = *root->usual ? root->usual : "normal";
    /* If that is not allowed, each job must name one that is. */
    if (slurm->config.enforces_qos && *own->list && !slurm_lists(own->list, usual))
        return arena_strndup(&slurm->arena, own->list, strcspn(own->list, ","));
    return usual;
}

/* 22.05 names the holders of a QOS's limits by their uids. */
static void name_holders(struct slurm *slurm)
{
    struct intern_table uids = {0};
    const char **names = NULL;
    for (const struct slurm_association *at = slurm->associations;
         at != END_OF(slurm->associations, slurm->association_count); at++) {
        size_t known = uids.count;
        if (*at->user && intern_add_bytes(&uids, &at->uid, sizeof at->uid) == known)
            *APPEND(names, known) = at->user;
    }
    for (size_t i = 0; names && i < slurm->qos_names.count; i++)
        for (size_t nth = 0; nth < slurm->qos[i].uses.count; nth++) {
            struct slurm_limit *use = &slurm->qos[i].uses.items[nth];
            int64_t uid;
            uint32_t number = use->type < MaxJobsPA && parse_count(use->holder, UINT32_MAX, &uid)
                                  ? intern_find_bytes(&uids, &uid, sizeof uid)
                                  : NOT_FOUND;
            if (number != NOT_FOUND)
                use->holder = names[number];
        }
    intern_free(&uids);
    free(names);
}

/* Links the associations of one user with one account. `pairs` gets a key for each first one. */
static void link_association(struct slurm *slurm, uint32_t index, struct intern_table *pairs,
                             uint32_t *first_of)
{
    struct slurm_association *at = &slurm->associations[index];
    size_t known = pairs->count;
    uint32_t pair = intern_add(pairs, key_of(slurm->accounts, at->account, at->user, ""));
    if (pair == known)
        first_of[pair] = index;
    at->first = first_of[pair];
    at->next = pair == known ? NOT_FOUND : slurm->associations[at->first].next;
    if (pair != known)
        slurm->associations[at->first].next = index;
}

/* Root is left out, as no limit or access rule is meant for it. */
static void register_users(struct slurm *slurm, bool knows_qos)
{
    struct cluster *cluster = slurm->cluster;
    size_t owners_of_jobs = cluster->owner_count;
    struct intern_table pairs = {0};
    uint32_t *first_of = xcalloc(slurm->association_count, sizeof *first_of);
    for (uint32_t i = 0; i < slurm->association_count; i++) {
        struct slurm_association *at = &slurm->associations[i];
        link_association(slurm, i, &pairs, first_of);
        if (!*at->user || at->uid == 0 || at->uid == UNKNOWN_UID)
            continue;
        at->qos = knows_qos ? default_qos(slurm, at) : "";
        cluster_add_owner(cluster,
                          &(struct owner){at->user, "", "", at->account, at->qos,
                                          .registration = at->is_default ? REGISTERED_DEFAULT
                                                                         : REGISTERED_ON_REQUEST});
    }
    /* squeue is not asked for a QOS that Slurm does not check. */
    for (struct owner *owner = cluster->owners; owner != cluster->owners + owners_of_jobs;
         owner++) {
        uint32_t pair =
            intern_find(&pairs, key_of(slurm->accounts, owner->account, owner->user, ""));
        if (pair != NOT_FOUND && !*owner->qos)
            owner->qos = arena_strdup(&cluster->arena, slurm->associations[first_of[pair]].qos);
    }
    intern_free(&pairs);
    free(first_of);
}

/* Links the accounts. Gives why they cannot be judged, or NULL. */
static const char *build_tree(struct slurm *slurm)
{
    const struct slurm_association *end = END_OF(slurm->associations, slurm->association_count);
    for (const struct slurm_association *at = slurm->associations; at != end; at++)
        if (!*at->user && *at->parent)
            cluster_set_parent_account(slurm->cluster, at->account, at->parent);
    for (const struct slurm_association *at = slurm->associations; at != end; at++)
        if (!*at->user && owner_name(slurm->cluster, &(struct owner){.account = at->account},
                                     HOLDER_ACCOUNT, ACCOUNT_DEPTH_LIMIT))
            return "accounts nest deeper than the limit of " TEXT_OF(ACCOUNT_DEPTH_LIMIT);
    return slurm->accounts->has_long_list
               ? "a list has more than the limit of " TEXT_OF(TRES_LIMIT) " TRES"
               : NULL;
}

void slurm_describe_accounts(struct slurm *slurm, const char *accounts_problem,
                             const char *qos_problem)
{
    struct cluster *cluster = slurm->cluster;
    const struct slurm_config *config = &slurm->config;
    if (config->has_database && !accounts_problem)
        accounts_problem = build_tree(slurm);
    qos_problem = accounts_problem ? accounts_problem : qos_problem;
    slurm_describe_access(slurm, accounts_problem, qos_problem);
    if (!config->has_database)
        return;
    if (accounts_problem && config->enforces_associations)
        slurm_cannot_read(slurm, ALL_QUEUES, "associations", accounts_problem);
    else if (qos_problem && (config->enforces_limits || config->preempts_by_qos))
        slurm_cannot_read(slurm, ALL_QUEUES, "QOS", qos_problem);
    slurm->config.preempts_by_qos &= !qos_problem;
    if (accounts_problem)
        return;

    register_users(slurm, !qos_problem);
    name_holders(slurm);
    cluster_note_policy(cluster, POLICY_READ,
                        qos_problem ? "associations" : "associations and QOS");
    if (config->enforces_associations) {
        cluster->knows |= KNOWS_ALL_USERS;
        if (slurm->partition_count > 0)
            slurm_describe_limits(slurm, config->enforces_limits && !qos_problem);
    }
}

void slurm_accounts_free(struct slurm *slurm)
{
    for (size_t i = 0; i < slurm->association_count; i++)
        free(slurm->associations[i].limits.items);
    for (size_t i = 0; i < slurm->qos_names.count; i++) {
        free(slurm->qos[i].limits.items);
        free(slurm->qos[i].uses.items);
    }
    free(slurm->associations);
    free(slurm->qos);
    intern_free(&slurm->qos_names);
    if (!slurm->accounts)
        return;
    intern_free(&slurm->accounts->operators);
    intern_free(&slurm->accounts->keys);
    buffer_free(&slurm->accounts->key);
    free(slurm->accounts->allowed);
    free(slurm->accounts);
}
