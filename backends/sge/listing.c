#include "backends/sge/listing.h"

#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"

/* <job_info>
 *   <queue_info> <Queue-List> FIELD... <job_list> FIELD... </job_list>... </Queue-List>...
 * </queue_info> <job_info> <job_list> FIELD... </job_list>... </job_info>
 * </job_info> */
enum depth {
    ROOT,
    PART,
    ITEM,
    ITEM_FIELD
};

static int begin_part(struct sge_listing *listing, const char *name, struct error *err)
{
    bool instances = text_equal(name, "queue_info");
    if (!instances && !text_equal(name, "job_info"))
        return 0;
    if (listing->part != (instances ? SGE_BEFORE_INSTANCES : SGE_AFTER_INSTANCES))
        return fail(err, "<%s> is out of order", name);
    listing->part = instances ? SGE_IN_INSTANCES : SGE_IN_WAITING;
    return 0;
}

static int begin_job(struct sge_listing *listing, unsigned depth, struct error *err)
{
    bool placed = listing->in_instance && depth == ITEM_FIELD;
    if (placed ? listing->instance.queue == NOT_FOUND
               : listing->part != SGE_IN_WAITING || depth != ITEM)
        return fail(err, "a job is neither in a queue instance nor among the waiting");
    listing->job_depth = depth;
    sge_begin_job(&listing->jobs, placed ? listing->instance.queue : NOT_FOUND);
    return 0;
}

static int start_element(void *context, const struct xml_element *element, struct error *err)
{
    struct sge_listing *listing = context;
    const char *name = element->name;
    if (listing->job_depth > 0)
        return 0;
    if (element->depth == ROOT && !text_equal(name, "job_info"))
        return fail(err, "expected <job_info>, found <%.40s>", name);
    if (element->depth == PART)
        return begin_part(listing, name, err);
    if (text_equal(name, "job_list"))
        return begin_job(listing, element->depth, err);
    if (element->depth == ITEM && listing->part == SGE_IN_INSTANCES &&
        text_equal(name, "Queue-List")) {
        listing->in_instance = true;
        listing->instance = (struct sge_instance_report){
            .queue = NOT_FOUND,
            .condition = SGE_OPEN,
            .slots = UNKNOWN,
            .used = UNKNOWN,
            .host_cpus = UNKNOWN,
            .walltime_s = UNKNOWN,
            .cputime_s = UNKNOWN,
        };
    }
    return 0;
}

static bool lower_limit(int64_t *limit, const char *text)
{
    int64_t seconds;
    if (!sge_parse_limit(text, &seconds))
        return false;
    *limit = *limit == UNKNOWN ? seconds : min64(*limit, seconds);
    return true;
}

static bool read_resource(struct sge_instance_report *instance, const char *name, const char *type,
                          const char *text)
{
    if (text_equal(name, "num_proc"))
        return sge_parse_amount(text, &instance->host_cpus);
    if (text_equal(name, "slots")) {
        instance->limiter = *(type && *type ? type : "q");
        return sge_parse_amount(text, &instance->slots_left);
    }
    if (text_equal(name, "h_rt") || text_equal(name, "s_rt"))
        return lower_limit(&instance->walltime_s, text);
    if (text_equal(name, "h_cpu") || text_equal(name, "s_cpu"))
        return lower_limit(&instance->cputime_s, text);
    return true;
}

static bool read_name(struct sge_listing *listing, char *text)
{
    char *at = strchr(text, '@');
    if (!at || at == text || !at[1] || listing->instance.queue != NOT_FOUND)
        return false;
    *at = '\0';
    listing->instance.queue = cluster_queue(listing->hosts.cluster, text);
    listing->instance.host = sge_host(&listing->hosts, at + 1);
    return true;
}

static bool read_slots(const char *text, int64_t *slots)
{
    return sge_parse_amount(text, slots) && *slots >= 0;
}

static int read_instance_field(struct sge_listing *listing, const struct xml_element *field,
                               struct error *err)
{
    struct sge_instance_report *instance = &listing->instance;
    const char *name = field->name;
    char *text = text_trim(field->text);
    bool good = true;
    if (text_equal(name, "resource") && xml_attribute(field, "name")) {
        name = xml_attribute(field, "name");
        good = read_resource(instance, name, xml_attribute(field, "type"), text);
    } else if (text_equal(name, "name")) {
        good = read_name(listing, text);
    } else if (text_equal(name, "slots_total")) {
        good = read_slots(text, &instance->slots);
    } else if (text_equal(name, "slots_used")) {
        good = read_slots(text, &instance->used);
    } else if (text_equal(name, "slots_resv")) {
        good = read_slots(text, &instance->reserved);
    } else if (text_equal(name, "state")) {
        instance->condition = sge_condition_of(text, listing->jobs.query->warnings);
    }
    return good ? 0 : fail(err, "a queue instance has the bad %.40s '%.80s'", name, text);
}

static int end_instance(struct sge_listing *listing, struct error *err)
{
    const struct sge_instance_report *instance = &listing->instance;
    if (instance->queue == NOT_FOUND || instance->slots == UNKNOWN || instance->used == UNKNOWN)
        return fail(err, "a queue instance lacks its name or slots");
    sge_add_instance(&listing->hosts, instance);
    listing->in_instance = false;
    return 0;
}

static int end_element(void *context, const struct xml_element *element, struct error *err)
{
    struct sge_listing *listing = context;
    unsigned depth = element->depth;
    if (listing->job_depth > 0 && depth > listing->job_depth)
        return depth == listing->job_depth + 1 ? sge_read_job_field(&listing->jobs, element, err)
                                               : 0;
    if (listing->job_depth > 0) {
        listing->job_depth = 0;
        return sge_end_job(&listing->jobs, err);
    }
    if (listing->in_instance && depth == ITEM_FIELD)
        return read_instance_field(listing, element, err);
    if (listing->in_instance && depth == ITEM)
        return end_instance(listing, err);
    if (depth == PART && listing->part == SGE_IN_INSTANCES) {
        listing->part = SGE_AFTER_INSTANCES;
        sge_merge_placed_jobs(&listing->jobs);
    } else if (depth == PART && listing->part == SGE_IN_WAITING) {
        listing->part = SGE_AFTER_WAITING;
    } else if (depth == ROOT && listing->part != SGE_AFTER_WAITING) {
        return fail(err,
                    "the queues or the waiting jobs are missing; is there a -g c in sge_qstat?");
    }
    return 0;
}

struct command sge_listing_command(struct sge_listing *listing, const struct query *query,
                                   struct cluster *cluster)
{
    /* Any -q, even -q '*', would drop the waiting jobs that cannot run now. */
    static const char *const argv[] = {
        "qstat", "-xml", "-F", "slots,num_proc,h_rt,s_rt,h_cpu,s_cpu", "-r", "-u", "*",
        "-s",    "a",    NULL};
    *listing = (struct sge_listing){
        .hosts = {.cluster = cluster},
        .jobs = {.query = query, .cluster = cluster},
        .xml = xml_stream_new(start_element, end_element, listing),
    };
    return (struct command){.argv = argv,
                            .on_bytes = xml_stream_feed,
                            .on_end = xml_stream_end,
                            .context = listing->xml};
}

void sge_listing_free(struct sge_listing *listing)
{
    xml_stream_free(listing->xml);
    sge_jobs_free(&listing->jobs);
    sge_hosts_free(&listing->hosts);
}
