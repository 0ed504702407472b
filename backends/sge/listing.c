/* The main command: all queue instances with their jobs, then all waiting jobs, in one document.
 *
 *   <job_info>
 *     <queue_info> <Queue-List> FIELD... <job_list> FIELD... </job_list>... </Queue-List>...
 *     </queue_info>
 *     <job_info> <job_list> FIELD... </job_list>... </job_info>
 *   </job_info> */
#include <inttypes.h>
#include <stdlib.h>

#include "backends/common/xml_stream.h"
#include "backends/sge/cell.h"
#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"
#include "model/tasks.h"

#define JOB_NUMBER_LIMIT (INT64_MAX / 2)
/* The two come from one answer of qmaster. The margin is for jobs that are just ending. */
#define LEAST_SHARE_OF_USED_SLOTS 0.9
#define BASIC_RESOURCES "slots,num_proc,h_rt,s_rt,h_cpu,s_cpu"

enum depth {
    ROOT,
    PART,
    ITEM,
    ITEM_FIELD
};

struct listing {
    struct sge_cell *cell;
    enum {
        BEFORE_INSTANCES,
        IN_INSTANCES,
        AFTER_INSTANCES,
        IN_WAITING,
        AFTER_WAITING,
    } part;
    int64_t used_slots, placed_slots; /* by the instances' word, and by the jobs' */
    uint64_t *arrays; /* for records with tasks: twice the job number, plus 1 if placed */
    size_t array_count;

    bool in_instance;
    struct sge_instance instance;

    unsigned job_depth; /* of the open <job_list>, or 0 */
    struct job_fields {
        struct job job;
        int64_t number, slots;
        bool has_state, has_tasks, has_predecessor;
    } fields;
    struct buffer id, user, project;
};

/* Jobs. */

/* P and N are Univa's letters for a preempted job; f is Open Cluster Scheduler's. */
static enum job_state state_of(const char *letters, bool placed, struct warnings *warnings)
{
    if (strchr(letters, 'f'))
        return JOB_FINISHED;
    if (letters[strspn(letters, "dEhqrRsStTwxPN")]) {
        warnings_add(warnings, "qstat: jobs in the unknown state '%.20s' count as other", letters);
        return JOB_OTHER;
    }
    if (placed && strpbrk(letters, "dx"))
        return JOB_EXITING;
    if (placed)
        return strpbrk(letters, "sSTPN") ? JOB_SUSPENDED : JOB_RUNNING;
    if (strchr(letters, 'E'))
        return JOB_OTHER;
    if (strchr(letters, 'h'))
        return JOB_HELD;
    return letters[strspn(letters, "Rqw")] ? JOB_OTHER : JOB_QUEUED;
}

static void read_resource_request(struct listing *listing, const char *name, const char *text)
{
    struct job *job = &listing->fields.job;
    int64_t seconds;
    if (text_listed(name, WORDS("h_rt", "s_rt")) && sge_parse_limit(text, &seconds))
        job->walltime_s = job->walltime_s == UNKNOWN ? seconds : min64(job->walltime_s, seconds);
    sge_add_term(listing->cell, SGE_ASKS_RESOURCE, name, text);
}

/* A field that cannot be read stays unknown. */
static void read_detail(struct listing *listing, const struct xml_element *field, const char *text)
{
    struct sge_cell *cell = listing->cell;
    struct job *job = &listing->fields.job;
    const char *name = field->name, *subject = xml_attribute(field, "name");
    double priority;
    if (subject && text_equal(name, "hard_request"))
        read_resource_request(listing, subject, text);
    else if (subject && text_equal(name, "requested_pe") && !listing->in_instance)
        sge_add_term(cell, SGE_ASKS_PE, "", subject);
    else if (subject && text_equal(name, "granted_pe"))
        sge_add_term(cell, SGE_HAS_PE, "", subject);
    else if (text_equal(name, "hard_req_queue") && !listing->in_instance)
        sge_add_term(cell, SGE_ASKS_QUEUE, "", text);
    else if (text_equal(name, "JAT_prio") && parse_real(text, &priority))
        job->priority = priority;
    else if (text_equal(name, "JB_submission_time") || text_equal(name, "JAT_submission_time"))
        job->submit_time = sge_time(cell->query->runner, text);
    else if (text_equal(name, "JAT_start_time"))
        job->start_time = sge_time(cell->query->runner, text);
    else if (text_equal(name, "JB_owner"))
        buffer_add_text(&listing->user, text);
    else if (text_equal(name, "JB_project") && !text_equal(text, "NA"))
        buffer_add_text(&listing->project, text);
    else if (text_equal(name, "predecessor_jobs") || text_equal(name, "ad_predecessor_jobs"))
        listing->fields.has_predecessor = true;
}

static int read_job_field(struct listing *listing, const struct xml_element *field,
                          struct error *err)
{
    struct job_fields *fields = &listing->fields;
    struct sge_cell *cell = listing->cell;
    const char *name = field->name, *text = text_trim(field->text);
    if (text_equal(name, "JB_job_number")) {
        if (!parse_count(text, JOB_NUMBER_LIMIT, &fields->number))
            return fail(err, "bad job number '%.80s'", text);
        buffer_add_text(&listing->id, text);
    } else if (text_equal(name, "state") && *text) {
        fields->job.state = (uint8_t)state_of(text, listing->in_instance, cell->query->warnings);
        fields->job.reason = strchr(text, 'E') ? cluster_reason(cell->cluster, "error state") : 0;
        fields->has_state = true;
    } else if (text_equal(name, "slots")) {
        if (!sge_parse_unsigned(text, &fields->slots))
            return fail(err, "bad number of slots '%.80s'", text);
    } else if (text_equal(name, "tasks") && *text) {
        if (!sge_count_tasks(text, &fields->job.tasks))
            return fail(err, "bad list of array tasks '%.80s'", text);
        buffer_printf(&listing->id, ".%.40s", text);
        fields->has_tasks = true;
    } else {
        read_detail(listing, field, text);
    }
    return 0;
}

static int begin_job(struct listing *listing, unsigned depth, struct error *err)
{
    if (listing->in_instance ? depth != ITEM_FIELD || listing->instance.queue == NOT_FOUND
                             : depth != ITEM || listing->part != IN_WAITING)
        return fail(err, "a job is neither in a queue instance nor among the waiting");
    listing->job_depth = depth;
    listing->fields = (struct job_fields){.job = job_blank(), .number = UNKNOWN, .slots = UNKNOWN};
    buffer_truncate(&listing->id, 0);
    buffer_truncate(&listing->user, 0);
    buffer_truncate(&listing->project, 0);
    return 0;
}

static int add_job(struct sge_cell *cell, const struct job *job, uint32_t request,
                   struct error *err)
{
    size_t known = cell->cluster->job_count;
    if (cluster_add_job(cell->cluster, job, err) < 0)
        return -1;
    *APPEND(cell->requests_of_jobs, known) = request;
    return 0;
}

static int end_job(struct listing *listing, struct error *err)
{
    struct sge_cell *cell = listing->cell;
    struct job_fields *fields = &listing->fields;
    struct job *job = &fields->job;
    uint32_t request = sge_end_request(cell);
    listing->job_depth = 0;
    if (fields->number == UNKNOWN || fields->slots == UNKNOWN || !fields->has_state)
        return fail(err, "a job lacks its number, state or slots");
    if (job->state == JOB_FINISHED)
        return 0;
    job->id = listing->id.bytes;
    job->cores = cap_cores(fields->slots, job->tasks);
    job->owner = cluster_add_owner(
        cell->cluster, &(struct owner){listing->user.bytes, .account = listing->project.bytes});
    if (job->state == JOB_HELD)
        job->reason =
            cluster_reason(cell->cluster, fields->has_predecessor ? "dependency" : "hold");
    if (fields->has_tasks)
        *APPEND(listing->arrays, listing->array_count) =
            (uint64_t)fields->number * 2 + listing->in_instance;
    if (!listing->in_instance)
        return add_job(cell, job, request, err);

    if (cell->share_count == JOB_RECORD_LIMIT)
        return fail(err, "more than the limit of %d running jobs", JOB_RECORD_LIMIT);
    job->id = arena_strdup(&cell->arena, job->id);
    *APPEND(cell->shares, cell->share_count) =
        (struct sge_share){*job, (uint32_t)cell->instance_count, request, false};
    listing->placed_slots =
        capped_sum(listing->placed_slots, (int64_t)job->cores * (int64_t)job->tasks);
    return 0;
}

static int compare_shares(const void *left, const void *right)
{
    const struct sge_share *a = left, *b = right;
    int order = strcmp(a->job.id, b->job.id);
    return order ? order : (a->instance > b->instance) - (a->instance < b->instance);
}

/* A parallel job is listed under each instance that it uses. */
static int add_placed_jobs(struct sge_cell *cell, struct error *err)
{
    if (cell->share_count > 0)
        qsort(cell->shares, cell->share_count, sizeof *cell->shares, compare_shares);
    uint32_t *queues = xcalloc(cell->share_count, sizeof *queues);
    int result = 0;
    for (size_t at = 0, count; at < cell->share_count && result == 0; at += count) {
        struct sge_share *shares = &cell->shares[at];
        struct job job = shares->job;
        int64_t cores = 0;
        for (count = 0; at + count < cell->share_count && text_equal(job.id, shares[count].job.id);
             count++) {
            queues[count] = cell->instances[shares[count].instance].queue;
            cores += shares[count].job.cores;
            if (job.state == JOB_RUNNING) /* one suspended instance suspends it all */
                job.state = shares[count].job.state;
        }
        shares->first = true;
        job.tasks = count > 1 ? 1 : job.tasks;
        job.cores = (uint32_t)min64(cores, CORES_LIMIT);
        job.queues = cluster_queue_set(cell->cluster, queues, count);
        result = add_job(cell, &job, shares->request, err);
    }
    free(queues);
    cell->placed_count = cell->cluster->job_count;
    return result;
}

int64_t sge_job_number(const struct job *job)
{
    const char *cursor = job->id;
    int64_t number;
    return scan_count(&cursor, &number) ? number : 0;
}

static int compare_arrays(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void examine_arrays(struct listing *listing)
{
    struct cluster *cluster = listing->cell->cluster;
    uint64_t *arrays = listing->arrays;
    if (listing->array_count == 0)
        return;
    qsort(arrays, listing->array_count, sizeof *arrays, compare_arrays);
    for (size_t i = 0; i < listing->array_count; i++)
        cluster->array_parents += i == 0 || arrays[i] / 2 != arrays[i - 1] / 2;

    /* The scheduler gives no priority to the tasks that their array's -tc keeps back. */
    for (size_t i = listing->cell->placed_count; i < cluster->job_count; i++) {
        struct job *job = &cluster->jobs[i];
        if (job->state != JOB_QUEUED || job->priority != 0)
            continue;
        uint64_t placed = (uint64_t)sge_job_number(job) * 2 + 1;
        if (bsearch(&placed, arrays, listing->array_count, sizeof placed, compare_arrays))
            job->blocked_by = BLOCKED_BY_LIMIT;
    }
}

/* Queue instances. */

static void read_state(struct sge_instance *instance, const char *letters,
                       struct warnings *warnings)
{
    /* The first that fits decides. */
    static const struct state {
        const char *letters;
        enum sge_condition condition;
        const char *reason;
    } states[] = {
        {"u", SGE_UNREACHABLE, "unreachable"},
        {"d", SGE_DISABLED, "disabled"},
        {"s", SGE_DISABLED, "suspended"},
        {"DC", SGE_DISABLED, "closed by its calendar"},
        {"E", SGE_FAULTY, "error state"},
        {"c", SGE_FAULTY, "ambiguous configuration"},
        {"o", SGE_FAULTY, "removed from its queue"},
        {"SP", SGE_FAULTY, "suspended for another queue"},
        {"A", SGE_FAULTY, "suspend alarm"},
        {"a", SGE_OVERLOADED, "load alarm"},
    };
    size_t first = 0;
    while (first < COUNT_OF(states) && !strpbrk(letters, states[first].letters))
        first++;
    if (first < COUNT_OF(states)) {
        instance->condition = states[first].condition;
        instance->reason = states[first].reason;
    }
    if (!letters[strspn(letters, "uadDsCSAEcoP")])
        return;
    warnings_add(warnings, "qstat: queue instances in the unknown state '%.20s' count as closed",
                 letters);
    if (sge_is_open(instance->condition)) {
        instance->condition = SGE_FAULTY;
        instance->reason = "unknown state";
    }
}

/* The type has the level, and c for a consumable or l for a load value. */
static bool read_consumable(struct sge_cell *cell, uint32_t complex, const char *type,
                            const char *text)
{
    struct sge_reading reading = {(uint32_t)cell->instance_count, complex,
                                  *type == 'g'   ? SGE_GLOBAL
                                  : *type == 'h' ? SGE_ON_HOST
                                                 : SGE_IN_QUEUE,
                                  .is_load = type[1] != 'c'};
    if (!sge_parse_number(text, &reading.value))
        return complex != SGE_SLOTS;
    /* Bytes are shown with three decimals of their unit. */
    if (cell->complexes[complex].type == SGE_BYTES)
        reading.precision = sge_unit_of(text[strlen(text) - 1]) / 1000;
    if (type[1] && strchr("clL", type[1]))
        *APPEND(cell->readings, cell->reading_count) = reading;
    return true;
}

static bool read_resource(struct listing *listing, const char *name, const char *type,
                          const char *text)
{
    struct sge_cell *cell = listing->cell;
    struct sge_instance *instance = &listing->instance;
    uint32_t complex = intern_find(&cell->complex_names, name);
    if (instance->queue == NOT_FOUND)
        return false;
    struct sge_host *host = &cell->hosts[instance->host];
    int64_t cpus;
    double bytes;
    if (text_equal(name, "num_proc")) {
        if (!sge_parse_amount(text, &cpus))
            return false;
        host->cpus = cpus > 0 ? cpus : host->cpus;
    } else if (text_equal(name, "mem_total") && sge_parse_number(text, &bytes) && bytes > 0) {
        host->memory_mb = sge_in_units(&(struct sge_complex){.type = SGE_BYTES}, bytes);
    } else if (complex >= SGE_H_RT && complex < SGE_BUILTIN_COUNT) {
        return sge_parse_limit(text, &instance->limits_s[complex]);
    } else if (complex != NOT_FOUND && cell->complexes[complex].use != SGE_FIXED) {
        return read_consumable(cell, complex, type && *type ? type : "qc", text);
    }
    return true;
}

static bool read_name(struct listing *listing, char *text)
{
    struct sge_cell *cell = listing->cell;
    char *at = strchr(text, '@');
    if (!at || at == text || !at[1] || listing->instance.queue != NOT_FOUND)
        return false;
    *at = '\0';
    size_t known = cell->host_names.count;
    listing->instance.queue = cluster_queue(cell->cluster, text);
    listing->instance.host = intern_add(&cell->host_names, text_lower(at + 1));
    if (listing->instance.host == known)
        *APPEND(cell->hosts, known) = (struct sge_host){NOT_FOUND, UNKNOWN, UNKNOWN, .arch = ""};
    return true;
}

static bool read_slots(const char *text, int64_t *slots)
{
    return sge_parse_amount(text, slots) && *slots >= 0;
}

static int read_instance_field(struct listing *listing, const struct xml_element *field,
                               struct error *err)
{
    struct sge_cell *cell = listing->cell;
    struct sge_instance *instance = &listing->instance;
    const char *name = field->name;
    char *text = text_trim(field->text);
    bool good = true;
    if (text_equal(name, "resource") && xml_attribute(field, "name")) {
        name = xml_attribute(field, "name");
        good = read_resource(listing, name, xml_attribute(field, "type"), text);
    } else if (text_equal(name, "name")) {
        good = read_name(listing, text);
    } else if (text_equal(name, "slots_total")) {
        good = read_slots(text, &instance->slots);
    } else if (text_equal(name, "slots_used")) {
        good = read_slots(text, &instance->used);
    } else if (text_equal(name, "slots_resv")) {
        good = read_slots(text, &instance->granted);
    } else if (text_equal(name, "state")) {
        read_state(instance, text, cell->query->warnings);
    } else if (text_equal(name, "qtype")) {
        instance->batch = strchr(text, 'B');
        instance->parallel = strchr(text, 'P');
    } else if (text_equal(name, "arch") && instance->queue != NOT_FOUND &&
               !*cell->hosts[instance->host].arch) {
        cell->hosts[instance->host].arch = arena_strdup(&cell->arena, text);
    }
    return good ? 0 : fail(err, "a queue instance has the bad %.40s '%.80s'", name, text);
}

static void begin_instance(struct listing *listing)
{
    listing->in_instance = true;
    listing->instance = (struct sge_instance){
        .queue = NOT_FOUND,
        .condition = SGE_OPEN,
        .reason = "",
        .batch = true,
        .parallel = true,
        .slots = UNKNOWN,
        .used = UNKNOWN,
        .reserved_for = NOT_FOUND,
        .reserved_until = UNKNOWN,
        .limits_s = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN},
    };
}

static int end_instance(struct listing *listing, struct error *err)
{
    struct sge_cell *cell = listing->cell;
    struct sge_instance *instance = &listing->instance;
    if (instance->queue == NOT_FOUND || instance->slots == UNKNOWN || instance->used == UNKNOWN)
        return fail(err, "a queue instance lacks its name or slots");
    instance->next = cell->hosts[instance->host].first_instance;
    cell->hosts[instance->host].first_instance = (uint32_t)cell->instance_count;
    *APPEND(cell->instances, cell->instance_count) = *instance;
    listing->used_slots += instance->used;
    listing->in_instance = false;
    return 0;
}

/* The document. */

static int begin_part(struct listing *listing, const char *name, struct error *err)
{
    bool instances = text_equal(name, "queue_info");
    if (!instances && !text_equal(name, "job_info"))
        return 0;
    if (listing->part != (instances ? BEFORE_INSTANCES : AFTER_INSTANCES))
        return fail(err, "<%s> is out of order", name);
    listing->part = instances ? IN_INSTANCES : IN_WAITING;
    return 0;
}

static int start_element(void *context, const struct xml_element *element, struct error *err)
{
    struct listing *listing = context;
    const char *name = element->name;
    if (listing->job_depth > 0)
        return 0;
    if (element->depth == ROOT && !text_equal(name, "job_info"))
        return fail(err, "expected <job_info>, found <%.40s>", name);
    if (element->depth == PART)
        return begin_part(listing, name, err);
    if (text_equal(name, "job_list"))
        return begin_job(listing, element->depth, err);
    if (element->depth == ITEM && listing->part == IN_INSTANCES && text_equal(name, "Queue-List"))
        begin_instance(listing);
    return 0;
}

static int end_element(void *context, const struct xml_element *element, struct error *err)
{
    struct listing *listing = context;
    unsigned depth = element->depth;
    if (listing->job_depth > 0 && depth > listing->job_depth)
        return depth == listing->job_depth + 1 ? read_job_field(listing, element, err) : 0;
    if (listing->job_depth > 0)
        return end_job(listing, err);
    if (listing->in_instance && depth == ITEM_FIELD)
        return read_instance_field(listing, element, err);
    if (listing->in_instance && depth == ITEM)
        return end_instance(listing, err);
    if (depth == PART && listing->part == IN_INSTANCES) {
        listing->part = AFTER_INSTANCES;
        return add_placed_jobs(listing->cell, err);
    }
    if (depth == PART && listing->part == IN_WAITING)
        listing->part = AFTER_WAITING;
    else if (depth == ROOT && listing->part != AFTER_WAITING)
        return fail(err,
                    "the queues or the waiting jobs are missing; is there a -g c in sge_qstat?");
    return 0;
}

static int check_visible(const struct listing *listing, struct error *err)
{
    if ((double)listing->placed_slots >= LEAST_SHARE_OF_USED_SLOTS * (double)listing->used_slots)
        return 0;
    return fail_hidden(err,
                       "jobs are hidden: qstat shows %" PRId64
                       " slots in use, but its jobs hold %" PRId64
                       "; is there a filter in an sge_qstat file, or a wrapper around qstat?",
                       listing->used_slots, listing->placed_slots);
}

int sge_read_listing(struct sge_cell *cell, struct command *commands, size_t count,
                     struct error *err)
{
    struct buffer names = {0};
    buffer_add_text(&names, BASIC_RESOURCES);
    sge_add_watched_names(cell, &names);
    /* Any -q, even -q '*', would drop the waiting jobs that cannot run now. Only -ext, which makes
     * the listing half as long again, shows their projects. */
    const char *argv[] = {"qstat", "-xml",
                          "-F",    names.bytes,
                          "-r",    "-u",
                          "*",     "-s",
                          "a",     cell->config[SGE_PROJECT_NAMES].names.count ? "-ext" : NULL,
                          NULL};
    if (!runner_can_answer(cell->query->runner, argv)) {
        argv[3] = BASIC_RESOURCES;
        argv[9] = NULL;
    }

    struct listing listing = {.cell = cell};
    struct xml_stream *xml = xml_stream_new(start_element, end_element, &listing);
    commands[0] = (struct command){
        .argv = argv, .on_bytes = xml_stream_feed, .on_end = xml_stream_end, .context = xml};
    int result = runner_run(cell->query->runner, commands, count, err);
    if (result == 0)
        result = check_visible(&listing, err);
    if (result == 0)
        examine_arrays(&listing);
    xml_stream_free(xml);
    free(listing.arrays);
    buffer_free(&listing.id);
    buffer_free(&listing.user);
    buffer_free(&listing.project);
    buffer_free(&names);
    return result;
}
