/* A question is a kind and a name, and its answer follows them on a line, all between tabs. Such
 * lines come from the child that looks them up, from a recording, or from the state directory. */
#include "runner/accounts.h"

#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "state/directory.h"

#define ASK_USER "user\t"     /* its primary group; "" if there is no such user */
#define ASK_GID "gid\t"       /* the group's name; the number itself if it has none */
#define ASK_GROUP "group\t"   /* its number, or "" */
#define ASK_GROUPS "groups\t" /* all of a user's groups, joined by ':' */

#define FILE_NAME "accounts"
#define FILE_HEADING "glueq-accounts 1"
#define FILE_LIMIT ((size_t)64 << 20)
#define REFRESH_AFTER_S HOUR_S
#define FORGET_AFTER_S (30 * DAY_S)
/* Of one run's time. What is left over is the next run's, so a slow directory delays none. */
#define REFRESH_S 1

struct answered {
    const char *text; /* NULL without an answer */
    int64_t time;
    bool is_wanted;
};

struct look_ups {
    struct intern_table questions;
    struct answered *answers; /* by number in questions */
    int64_t now;
    uint32_t *due; /* the questions of the next command */
    size_t due_count;
    int64_t stop_ms; /* when its child asks no more */
    size_t lines_read;
    struct buffer question; /* scratch */
};

static struct answered *entry_for(struct look_ups *all, const char *kind, const char *name)
{
    buffer_truncate(&all->question, 0);
    buffer_add_text(&all->question, kind);
    buffer_add_text(&all->question, name);
    size_t known = all->questions.count;
    uint32_t number = intern_add(&all->questions, all->question.bytes);
    return number == known ? APPEND(all->answers, known) : &all->answers[number];
}

static bool is_number(const char *text)
{
    int64_t gid;
    return parse_count(text, UINT32_MAX, &gid);
}

/* In the child. */

/* The errors with which getpwnam() and its like may say "no such entry". */
static bool is_absence(int cause)
{
    return cause == 0 || cause == ENOENT || cause == ESRCH || cause == EBADF || cause == EPERM;
}

/* Many users share a group, so the child asks for each once. NULL, with errno, on failure. */
static const char *name_of_gid(struct look_ups *seen, gid_t gid)
{
    char number[24];
    snprintf(number, sizeof number, "%lu", (unsigned long)gid);
    struct answered *known = entry_for(seen, ASK_GID, number);
    if (known->text)
        return known->text;
    errno = 0;
    const struct group *group = getgrgid(gid);
    if (!group && !is_absence(errno))
        return NULL;
    known->text = arena_strdup(&seen->questions.arena, group ? group->gr_name : number);
    dprintf(STDOUT_FILENO, ASK_GID "%s\t%s\n", number, known->text);
    return known->text;
}

static bool add_groups_of(struct buffer *out, struct look_ups *seen, const char *user,
                          gid_t primary)
{
    gid_t *gids = NULL;
    int count = 64;
    do
        gids = xreallocarray(gids, (size_t)count, sizeof *gids);
    while (getgrouplist(user, primary, gids, &count) < 0);
    const char *name = "";
    for (int i = 0; i < count && (name = name_of_gid(seen, gids[i])); i++)
        buffer_printf(out, "%s%s", i ? ":" : "", name);
    free(gids);
    return name != NULL;
}

/* False, with errno, on failure. */
static bool add_answer(struct buffer *out, struct look_ups *seen, const char *question)
{
    const char *name = strchr(question, '\t') + 1;
    errno = 0;
    if (text_starts_with(question, ASK_GROUP)) {
        const struct group *group = getgrnam(name);
        if (group)
            buffer_printf(out, "%lu", (unsigned long)group->gr_gid);
        return group || is_absence(errno);
    }
    const struct passwd *user = getpwnam(name);
    if (!user)
        return is_absence(errno);
    if (text_starts_with(question, ASK_GROUPS))
        return add_groups_of(out, seen, name, user->pw_gid);
    const char *group = name_of_gid(seen, user->pw_gid);
    buffer_add_text(out, group ? group : "");
    return group != NULL;
}

static bool print_answer(struct look_ups *seen, const char *question)
{
    int64_t gid;
    if (text_starts_with(question, ASK_GID) &&
        parse_count(question + strlen(ASK_GID), UINT32_MAX, &gid))
        return name_of_gid(seen, (gid_t)gid) != NULL;
    struct buffer answer = {0};
    bool answered = add_answer(&answer, seen, question);
    if (answered)
        dprintf(STDOUT_FILENO, "%s\t%s\n", question, buffer_text(&answer));
    buffer_free(&answer);
    return answered;
}

static int print_answers(void *context)
{
    const struct look_ups *all = context;
    struct look_ups seen = {0};
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < all->due_count && monotonic_ms() < all->stop_ms; i++) {
        const char *question = all->questions.items[all->due[i]].text;
        if (!print_answer(&seen, question) && status == EXIT_SUCCESS) {
            dprintf(STDERR_FILENO, "%s: %s\n", strchr(question, '\t') + 1, strerror(errno));
            status = EXIT_FAILURE;
        }
    }
    free(seen.answers);
    intern_free(&seen.questions);
    buffer_free(&seen.question);
    return status;
}

/* In the parent. */

/* A directory that is cut off may say "no such entry", so that replaces no earlier answer. */
static void note(struct look_ups *all, const char *kind, const char *name, const char *text,
                 int64_t time)
{
    struct answered *entry = entry_for(all, kind, name);
    bool is_absent = !*text || (text_equal(kind, ASK_GID) && text_equal(text, name));
    if (!entry->text || !is_absent)
        entry->text = arena_strdup(&all->questions.arena, text);
    entry->time = time;
}

static bool note_line(struct look_ups *all, char *line, int64_t time)
{
    char *field[3];
    if (text_split(line, '\t', field, 3) < 3)
        return false;
    char *kind = xasprintf("%s\t", field[0]);
    note(all, kind, field[1], field[2], time);
    if (text_equal(kind, ASK_GID) && !is_number(field[2]))
        note(all, ASK_GROUP, field[2], field[1], time);
    free(kind);
    return true;
}

static int read_answer(void *context, char *line, struct error *err)
{
    struct look_ups *all = context;
    all->lines_read++;
    return note_line(all, line, all->now)
               ? 0
               : fail(err, "expected a kind, a name and a group, between tabs");
}

/* Each line of the file starts with the time of its answer. */
static void load(struct look_ups *all, const struct state_dir *state, struct warnings *warnings)
{
    struct buffer file = {0};
    struct error err;
    if (state_read(state, FILE_NAME, FILE_LIMIT, &file, &err) < 0)
        warnings_add(warnings, "%s", err.message);
    char *cursor = buffer_text(&file), *line = text_next_word(&cursor, "\n");
    bool is_readable = line && text_equal(line, FILE_HEADING);
    while (is_readable && (line = text_next_word(&cursor, "\n"))) {
        char *field[2];
        int64_t time;
        if (text_split(line, '\t', field, 2) == 2 && parse_count(field[0], TIME_LIMIT, &time))
            note_line(all, field[1], time);
    }
    buffer_free(&file);
}

static void store(const struct look_ups *all, struct state_dir *state, struct warnings *warnings)
{
    struct buffer file = {0};
    buffer_add_text(&file, FILE_HEADING "\n");
    for (size_t i = 0; i < all->questions.count; i++) {
        const struct answered *entry = &all->answers[i];
        if (entry->text && (entry->is_wanted || llabs(all->now - entry->time) < FORGET_AFTER_S))
            buffer_printf(&file, "%" PRId64 "\t%s\t%s\n", entry->time, all->questions.items[i].text,
                          entry->text);
    }
    struct error err;
    if (state_lock(state, &err) < 0 ||
        state_replace(state, FILE_NAME, &file, STATE_PUBLIC, &err) < 0)
        warnings_add(warnings, "%s", err.message);
    state_unlock(state);
    buffer_free(&file);
}

static struct command command_for(struct look_ups *all, enum command_need need)
{
    static const char *const name[] = {ACCOUNTS_COMMAND, NULL};
    return (struct command){.argv = name,
                            .need = need,
                            .in_child = print_answers,
                            .on_line = read_answer,
                            .context = all};
}

static int by_age(const void *left, const void *right, void *context)
{
    const struct answered *answers = context;
    int64_t a = answers[*(const uint32_t *)left].time, b = answers[*(const uint32_t *)right].time;
    return (a > b) - (a < b);
}

/* The wanted questions that have no answer; or those whose answer is old, the oldest first. */
static bool choose_due(struct look_ups *all, bool answered)
{
    all->due = xreallocarray(all->due, all->questions.count + 1, sizeof *all->due);
    all->due_count = 0;
    for (uint32_t i = 0; i < all->questions.count; i++) {
        const struct answered *entry = &all->answers[i];
        if (entry->is_wanted &&
            (answered ? entry->text && llabs(all->now - entry->time) >= REFRESH_AFTER_S
                      : !entry->text))
            all->due[all->due_count++] = i;
    }
    if (answered)
        qsort_r(all->due, all->due_count, sizeof *all->due, by_age, all->answers);
    return all->due_count > 0;
}

static int refresh(struct look_ups *all, struct runner *runner, struct warnings *warnings,
                   struct error *err)
{
    struct command command = command_for(all, COMMAND_OPTIONAL);
    command.limit_s = 2 * (int64_t)REFRESH_S;
    all->stop_ms = monotonic_ms() + REFRESH_S * INT64_C(1000);
    size_t lines_before = all->lines_read;
    if (runner_run(runner, &command, 1, err) < 0)
        return -1;
    if (!command.answered && all->lines_read == lines_before)
        warnings_add(warnings,
                     "the directory of accounts gives no answer: groups are as it last told them");
    return 0;
}

/* Sets *complete unless some look-ups failed, and yet the run goes on. */
static int ask(struct look_ups *all, struct runner *runner, bool *complete,
               struct warnings *warnings, struct error *err)
{
    struct command command =
        command_for(all, runner_state(runner) ? COMMAND_OPTIONAL : COMMAND_REQUIRED);
    bool any = choose_due(all, false);
    if (any && runner_run(runner, &command, 1, err) < 0)
        return -1;
    *complete = !any || command.answered;
    if (!*complete)
        warnings_add(warnings, "%s; the VOs' counts are unknown where new accounts have jobs",
                     command.problem.message);
    return *complete && choose_due(all, true) ? refresh(all, runner, warnings, err) : 0;
}

static bool can_ask(const char *name)
{
    return *name && !strpbrk(name, "\t\r\n");
}

/* The question whose answer is the owner's group, or NULL if it has one or none can be found. */
static struct answered *group_entry(struct look_ups *all, const struct owner *owner)
{
    if (is_number(owner->group))
        return entry_for(all, ASK_GID, owner->group);
    return !*owner->group && can_ask(owner->user) ? entry_for(all, ASK_USER, owner->user) : NULL;
}

static const char *const *split_groups(struct arena *arena, const char *joined)
{
    const char **groups = arena_alloc(arena, (strlen(joined) / 2 + 2) * sizeof *groups);
    char *cursor = arena_strdup(arena, joined);
    for (size_t i = 0; (groups[i] = text_next_word(&cursor, ":"));)
        i++;
    return groups;
}

static void apply(struct look_ups *all, struct owner *owner, bool complete, struct arena *arena)
{
    const struct answered *entry = group_entry(all, owner);
    const char *group = entry ? entry->text : NULL;
    owner->lacks_answer = entry && !group;
    owner->unresolved = owner->lacks_answer && !complete;
    if (group && *group) {
        owner->gid = *owner->group ? owner->group : NULL;
        owner->group = arena_strdup(arena, group);
    }
    const struct answered *number = entry_for(all, ASK_GROUP, owner->group);
    owner->unresolved |= number->is_wanted && !number->text && !complete;
    if (!owner->gid && number->text && *number->text)
        owner->gid = arena_strdup(arena, number->text);
    const struct answered *groups = entry_for(all, ASK_GROUPS, owner->user);
    if (groups->is_wanted && groups->text)
        owner->other_groups = split_groups(arena, groups->text);
}

int accounts_resolve(struct runner *runner, struct cluster *cluster, bool with_numbers,
                     struct warnings *warnings, struct error *err)
{
    struct look_ups all = {.now = runner_now(runner), .stop_ms = INT64_MAX};
    for (const struct owner *owner = cluster->owners;
         owner != END_OF(cluster->owners, cluster->owner_count); owner++) {
        struct answered *entry = group_entry(&all, owner);
        if (!entry && with_numbers && can_ask(owner->group))
            entry = entry_for(&all, ASK_GROUP, owner->group);
        if (entry)
            entry->is_wanted = true;
        if (cluster->holders >> HOLDER_ANY_GROUP & 1 && can_ask(owner->user))
            entry_for(&all, ASK_GROUPS, owner->user)->is_wanted = true;
    }
    struct state_dir *state = all.questions.count > 0 ? runner_state(runner) : NULL;
    if (state)
        load(&all, state, warnings);
    bool complete = false;
    int result = ask(&all, runner, &complete, warnings, err);
    if (state && state->owned && all.lines_read > 0)
        store(&all, state, warnings);
    for (size_t i = 0; result == 0 && i < cluster->owner_count; i++)
        apply(&all, &cluster->owners[i], complete, &cluster->arena);

    free(all.due);
    free(all.answers);
    intern_free(&all.questions);
    buffer_free(&all.question);
    return result;
}
