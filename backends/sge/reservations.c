/* Advance reservations. qrstat -xml prints its users' texts unescaped, so it is no XML, and is read
 * by lines. A name has no newline, so the summary can be trusted for ids and times. In the details,
 * a request may have newlines, but no blank: its lines are never indented. A mail address may have
 * both, but stands after the slots. */
#include <inttypes.h>
#include <stdlib.h>

#include "backends/sge/cell.h"
#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"

struct reservation {
    int64_t from, until;
    uint32_t request;
    bool has_details;
    struct sge_grant *grants;
    size_t grant_count;
};

struct reservations {
    struct sge_cell *cell;
    struct intern_table ids; /* they number `items` */
    struct reservation *items, *current;
    bool ended;
    bool in_mail;  /* the rest of this reservation's details may be its owner's text */
    bool has_mail; /* so may an id, from the first such reservation on */
    bool is_mixed; /* and one was */
    bool one_by_one;
};

/* What follows `start` in the line, cut at the first of `ends`; or NULL. Moves past it. */
static char *cut_out(char **line, const char *start, const char *ends)
{
    char *text = strstr(*line, start);
    if (!text)
        return NULL;
    text += strlen(start);
    *line = text + strcspn(text, ends);
    if (**line)
        *(*line)++ = '\0';
    return text;
}

/* The text of the element that starts the line, or NULL. */
static char *element(char *line, const char *tag)
{
    return text_starts_with(line, tag) ? cut_out(&line, tag, "<") : NULL;
}

static int read_summary(void *context, char *line, struct error *err)
{
    struct reservations *all = context;
    const char *text;
    int64_t id;
    line = text_trim(line);
    all->ended = text_equal(line, "</qrstat>") || (all->ended && !*line);
    if ((text = element(line, "<id>"))) {
        size_t known = all->ids.count;
        if (!parse_count(text, INT64_MAX, &id) || intern_add(&all->ids, text) < known)
            return fail(err, "bad id '%.80s'", text);
        all->current = APPEND(all->items, known);
        *all->current =
            (struct reservation){UNKNOWN, UNKNOWN, .request = all->cell->default_request};
    } else if (all->current && (text = element(line, "<start_time>"))) {
        all->current->from = sge_time(all->cell->query->runner, text);
    } else if (all->current && (text = element(line, "<end_time>"))) {
        all->current->until = sge_time(all->cell->query->runner, text);
    }
    return 0;
}

static int check_summary(void *context, struct error *err)
{
    const struct reservations *all = context;
    for (size_t i = 0; i < all->ids.count; i++)
        if (all->items[i].from == UNKNOWN || all->items[i].until == UNKNOWN)
            return fail(err, "the reservation %s lacks its start or end", all->ids.items[i].text);
    return all->ended ? 0 : fail(err, "the output does not end in </qrstat>");
}

/* As attributes; from Open Cluster Scheduler 9.1 on, as elements. */
static void read_grant(struct reservations *all, char *line)
{
    struct sge_cell *cell = all->cell;
    bool in_attributes = text_starts_with(line, "<granted_slots ");
    char *place = cut_out(&line, in_attributes ? "queue_instance=\"" : "<queue_instance>", "\"<");
    const char *count = cut_out(&line, in_attributes ? "slots=\"" : "<slots>", "\"<");
    char *parts[2];
    int64_t slots;
    if (!place || !count || text_split(place, '@', parts, 2) < 2 ||
        !parse_count(count, CORES_LIMIT, &slots))
        return;
    uint32_t queue = cluster_find_queue(cell->cluster, parts[0]);
    uint32_t host = intern_find(&cell->host_names, text_lower(parts[1]));
    if (host == NOT_FOUND)
        return;
    FOR_INSTANCES (instance, cell, host)
        if (instance->queue == queue)
            *APPEND(all->current->grants, all->current->grant_count) =
                (struct sge_grant){(uint32_t)(instance - cell->instances), .slots = slots};
}

static int begin_details(struct reservations *all, const char *id, struct error *err)
{
    uint32_t number = intern_find(&all->ids, id);
    if (number == NOT_FOUND || all->items[number].has_details) {
        all->is_mixed = true;
        return all->has_mail ? 0 : fail(err, "the reservation '%.80s' is out of place", id);
    }
    all->current = &all->items[number];
    all->current->has_details = true;
    all->in_mail = false;
    return 0;
}

static int read_details(void *context, char *line, struct error *err)
{
    struct reservations *all = context;
    const char *id;
    bool indented = *line == ' ';
    line = text_trim(line);
    all->ended = text_equal(line, "</qrstat>") || (all->ended && !*line);
    if (!indented || (all->in_mail && all->one_by_one))
        return 0;
    if ((id = element(line, "<id>")))
        return begin_details(all, id, err);
    if (!all->current || all->in_mail)
        return 0;
    if (text_starts_with(line, "<resource ")) {
        const char *name = cut_out(&line, "name=\"", "\""),
                   *value = cut_out(&line, "type=\"", "\"");
        if (name && value)
            sge_add_term(all->cell, SGE_ASKS_RESOURCE, name, value);
    } else if (text_equal(line, "<granted_slots_list>") || text_equal(line, "<exec_queue_list>")) {
        all->current->request = sge_end_request(all->cell);
    } else if (text_starts_with(line, "<granted_slots ") ||
               text_starts_with(line, "<exec_queue>")) {
        read_grant(all, line);
    } else if (text_equal(line, "<mail_list>")) {
        all->in_mail = all->has_mail = true;
    }
    return 0;
}

static int check_details(void *context, struct error *err)
{
    const struct reservations *all = context;
    return all->ended ? 0 : fail(err, "the output does not end in </qrstat>");
}

static void keep_grants(struct sge_cell *cell, const struct reservation *reservation)
{
    for (size_t i = 0; i < reservation->grant_count; i++) {
        const struct sge_grant *grant = &reservation->grants[i];
        struct sge_instance *instance = &cell->instances[grant->instance];
        if (reservation->from <= cell->cluster->now && instance->granted > 0) {
            instance->reserved_until = max64(instance->reserved_until, reservation->until);
            instance->reserved_for = reservation->request;
        } else {
            *APPEND(cell->grants, cell->grant_count) =
                (struct sge_grant){grant->instance, reservation->request, grant->slots,
                                   reservation->from, reservation->until};
        }
    }
}

static int ask_for_some(struct reservations *all, const char *ids, struct command *command,
                        struct error *err)
{
    command->argv = WORDS("qrstat", "-xml", "-ar", ids);
    command->on_line = read_details;
    command->on_end = check_details;
    all->current = NULL;
    all->ended = all->in_mail = false;
    int result = runner_run(all->cell->query->runner, command, 1, err);
    /* It exits 1 if all have ended meanwhile. */
    command->answered |= command->status == 1 && all->ended && !*command->errors;
    command->argv = NULL;
    sge_end_request(all->cell); /* drops terms that no slots have followed */
    return result;
}

/* Where a mail address imitates another reservation, only a command for each tells them apart. */
static int ask_for_details(struct reservations *all, struct command *command, struct error *err)
{
    struct buffer ids = {0};
    for (size_t i = 0; i < all->ids.count; i++)
        buffer_printf(&ids, "%s%s", i ? "," : "", all->ids.items[i].text);
    int result = ask_for_some(all, ids.bytes, command, err);
    buffer_free(&ids);
    all->one_by_one = true;
    for (size_t i = 0; i < all->ids.count && result == 0 && command->answered && all->is_mixed;
         i++) {
        all->items[i].has_details = false;
        all->items[i].grant_count = 0;
        result = ask_for_some(all, all->ids.items[i].text, command, err);
    }
    return result;
}

struct command sge_reservations_command(struct sge_cell *cell)
{
    static const char *const argv[] = {"qrstat", "-xml", "-u", "*", NULL};
    struct reservations *all = xcalloc(1, sizeof *all);
    all->cell = cell;
    return (struct command){.argv = argv,
                            .need = COMMAND_OPTIONAL,
                            .leaves_time = true,
                            .on_line = read_summary,
                            .on_end = check_summary,
                            .context = all};
}

int sge_read_reservations(struct sge_cell *cell, struct command *command, struct error *err)
{
    struct reservations *all = command->context;
    if (!runner_can_answer(cell->query->runner, command->argv))
        return 0;
    if (command->answered && all->ids.count > 0 && ask_for_details(all, command, err) < 0)
        return -1;
    if (!command->answered) {
        sge_note_unread(cell, "advance reservations", &command->problem);
        sge_doubt(cell, ALL_QUEUES);
    } else if (all->ids.count > 0) {
        cluster_note_policy(cell->cluster, POLICY_READ, "advance reservations: %zu",
                            all->ids.count);
    }
    for (size_t i = 0; command->answered && i < all->ids.count; i++)
        keep_grants(cell, &all->items[i]);
    return 0;
}

void sge_reservations_free(void *context)
{
    struct reservations *all = context;
    for (size_t i = 0; i < all->ids.count; i++)
        free(all->items[i].grants);
    free(all->items);
    intern_free(&all->ids);
    free(all);
}
