#include "backends/slurm/squeue.h"

#define REQUEST_WIDTH 48

static const char *const column_names[COLUMN_COUNT] = {
    "JobID",         "ArrayTaskID", "Partition",    "State",       "NumCPUs",      "NumNodes",
    "TimeLimit",     "SubmitTime",  "EligibleTime", "StartTime",   "PriorityLong", "GroupID",
    "UserName",      "ArrayJobID",  "NodeList",     "SchedNodes",  "Account",      "QOS",
    "tres-alloc",    "MaxNodes",    "MinCpus",      "NumTasks",    "tres-per-job", "tres-per-node",
    "tres-per-task", "Licenses",    "Feature",      "Reservation", "ReqNodes"};

/* Where Slurm does not check an account or QOS, it prints it as it was typed. */
static bool has_use_for(const struct slurm_config *config, enum column column)
{
    if (column >= TASK_COUNT && column <= TASK_GRES)
        return config->has_gpus;
    return column == ACCOUNT ? config->enforces_associations
                             : column != QOS || config->enforces_qos;
}

/* `Field:|` is the field at its full width, then '|'. Of some, it only matters whether they are
 * set. */
static void spell(struct squeue *squeue, const struct slurm_config *config, enum column end,
                  bool finished)
{
    buffer_truncate(&squeue->format, 0);
    buffer_truncate(&squeue->fixed, 0);
    size_t count = 0;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        squeue->place[column] = count;
        if (!(squeue->has[column] = column < end && has_use_for(config, column)))
            continue;
        count++;
        bool is_read = column < LICENCES || (column == LICENCES && config->has_licences);
        int width = column < JOB_GRES ? 0 : is_read ? REQUEST_WIDTH : 1;
        buffer_printf(&squeue->format, "%s:%.0d|,", column_names[column], width);
        if (width > 0)
            buffer_printf(&squeue->fixed, "%*s|", width, "");
    }
    buffer_add_text(&squeue->format, "Reason:");

    const char **word = squeue->argv;
    *word++ = "squeue";
    *word++ = "--all"; /* hidden and restricted partitions too */
    *word++ = "--local";
    *word++ = "--noheader";
    if (finished)
        *word++ = "--states=all";
    *word++ = "--sort=i";
    *word++ = "-O";
    *word++ = squeue->format.bytes;
    *word = NULL;
}

/* The jobs that have just ended come with the same request to the controller, and teach the
 * estimator. A recording of the first release may have been made with other wants, so each of its
 * forms is tried; the last try is the first again. */
bool squeue_choose_form(struct squeue *squeue, const struct slurm *slurm, bool plain)
{
    static const enum column plain_ends[][3] = {
        {USER, ARRAY, NODE_LIST}, {ARRAY, NODE_LIST, USER}, {NODE_LIST, ARRAY, USER}};
    const struct runner *runner = slurm->query->runner;
    unsigned wants = slurm->query->wants;
    const enum column *ends = plain_ends[wants & WANT_DETAILS ? 2 : wants & WANT_USERS ? 1 : 0];
    bool finished = wants & WANT_FINISHED;
    spell(squeue, &slurm->config, COLUMN_COUNT, true);
    if (!plain && slurm->config.known && runner_can_answer(runner, squeue->argv))
        return finished;
    for (int try = 0; try <= 6; try++) {
        bool lists_finished = finished != (try / 3 == 1);
        spell(squeue, &slurm->config, ends[try % 3], lists_finished);
        if (runner_can_answer(runner, squeue->argv))
            return lists_finished;
    }
    return finished;
}

static void take_kind(struct squeue *squeue, const char *end)
{
    char *const *start = squeue->start;
    const char *owner = start[GID], *rest = start[squeue->place[ACCOUNT]];
    size_t size_length = (size_t)(start[SUBMIT] - start[PARTITIONS]);
    size_t owner_length = (size_t)(start[squeue->place[ARRAY]] - owner);
    buffer_truncate(&squeue->kind, 0);
    char *key = buffer_extend(&squeue->kind, size_length + owner_length + (size_t)(end - rest));
    key = mempcpy(key, start[PARTITIONS], size_length);
    key = mempcpy(key, owner, owner_length);
    memcpy(key, rest, (size_t)(end - rest));
}

/* sbatch takes line ends and '|' in the type of a GPU, and squeue prints them. So each column of an
 * owner's text has a fixed width, within which nothing counts as a separator. */
int squeue_split(struct squeue *squeue, char *line, size_t length, struct error *err)
{
    size_t count = squeue->place[JOB_GRES];
    if (squeue->least_length > 0) {
        buffer_printf(&squeue->joined, "?%s", line);
        line = squeue->joined.bytes;
        if ((length = squeue->joined.length) < squeue->least_length)
            return 0;
        squeue->least_length = 0;
    }
    bool has_cr = length > 0 && line[length - 1] == '\r';
    if (length == has_cr)
        return 0;
    if (text_find_fields(line, length, '|', squeue->start, count + 1) <= count)
        return fail(err, "expected %zu fields between '|', found '%.*s'",
                    squeue->place[NAMED_NODES] + squeue->has[NAMED_NODES] + 1,
                    (int)min64((int64_t)(length - has_cr), 120), line);
    size_t least_length = (size_t)(squeue->start[count] - line) + squeue->fixed.length;
    if (length < least_length) {
        buffer_truncate(&squeue->joined, 0);
        buffer_add(&squeue->joined, line, length);
        squeue->least_length = least_length;
        return 0;
    }
    take_kind(squeue, line + length);
    line[length - has_cr] = '\0';
    for (size_t place = squeue->place[TRES]; place > 0; place--)
        squeue->start[place][-1] = '\0';
    return 1;
}

int squeue_split_rest(struct squeue *squeue, const char **request, const char **reason,
                      struct error *err)
{
    char *byte = squeue->start[squeue->place[JOB_GRES]];
    *request = squeue->has[TRES] ? squeue_field(squeue, TRES) : "";
    const char *form = buffer_text(&squeue->fixed);
    for (; *form == ' ' || (*form && *byte == '|'); form++, byte++)
        if (*form == ' ' && *byte == '|')
            *byte = '?';
    /* A stand-in for squeue may ignore the widths. */
    for (; (form = strchr(form, '|')); form++, byte++)
        if (!(byte = strchr(byte, '|')))
            return fail(err, "the request '%.120s' lacks some of its fields", *request);
    byte[-1] = '\0';
    *reason = byte;
    return 0;
}

void squeue_split_request(const struct squeue *squeue, char *request, char *field[COLUMN_COUNT])
{
    char *end = strchr(request, '\0'), *parts[COLUMN_COUNT];
    text_split(request, '|', parts, COLUMN_COUNT);
    for (enum column column = TRES; column < COLUMN_COUNT; column++)
        field[column] = squeue->has[column]
                            ? text_trim(parts[squeue->place[column] - squeue->place[TRES]])
                            : end;
}

void squeue_free(struct squeue *squeue)
{
    buffer_free(&squeue->fixed);
    buffer_free(&squeue->format);
    buffer_free(&squeue->kind);
    buffer_free(&squeue->joined);
}
