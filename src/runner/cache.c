/* A file is named by a hash of the command. It holds a line with the format's version and a hash of
 * the output, then the output. Its time of change is its age. */
#include "runner/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/text.h"

#define PREFIX "policy-"
#define HEADING "glueq-policy 1 %016" PRIx64 "\n"
#define HEADING_LENGTH 32
/* Short of ten minutes, so that a cron job with that period always asks anew. */
#define MAX_AGE_S 570

static void add_word(struct buffer *key, const char *word)
{
    buffer_add(key, word, strlen(word) + 1);
}

/* Other programs or variables may reach another cluster. */
static char *file_name(const struct environment *environment, const struct command *command)
{
    struct buffer key = {0};
    char *program = environment_find(environment, command->argv[0]);
    add_word(&key, program ? program : "");
    for (const char *const *word = command->argv; *word; word++)
        add_word(&key, *word);
    for (size_t i = 0; i < environment->configured_count; i++)
        add_word(&key, environment->configured[i]);
    char *name = xasprintf(PREFIX "%016" PRIx64, hash_bytes(key.bytes, key.length));
    free(program);
    buffer_free(&key);
    return name;
}

struct cached_file {
    const struct state_dir *state;
    const char *name;
};

static int check_age(void *context, struct error *err)
{
    (void)err;
    const struct cached_file *file = context;
    struct stat status;
    return fstatat(file->state->fd, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           llabs((long long)(time(NULL) - status.st_mtime)) < MAX_AGE_S;
}

static bool is_fresh(const struct state_dir *state, const char *name)
{
    struct error err;
    return state_use(state, check_age, &(struct cached_file){state, name}, &err) > 0;
}

static void add_heading(struct buffer *out, const char *output, size_t length)
{
    buffer_printf(out, HEADING, hash_bytes(output, length));
}

void cache_load(const struct state_dir *state, const struct environment *environment,
                struct answer *answer)
{
    char *name = file_name(environment, answer->command);
    struct buffer file = {0}, heading = {0};
    struct error err;
    answer->caching = CACHE_COLLECTING;
    if (is_fresh(state, name) &&
        state_read(state, name, HEADING_LENGTH + CACHE_LIMIT, &file, &err) == 1 &&
        file.length >= HEADING_LENGTH) {
        add_heading(&heading, file.bytes + HEADING_LENGTH, file.length - HEADING_LENGTH);
        if (memcmp(file.bytes, heading.bytes, HEADING_LENGTH) == 0) {
            buffer_add(&answer->cached, file.bytes + HEADING_LENGTH, file.length - HEADING_LENGTH);
            answer->caching = CACHE_LOADED;
        }
    }
    buffer_free(&file);
    buffer_free(&heading);
    free(name);
}

static int remove_old_files(void *context, struct error *err)
{
    (void)err;
    const struct state_dir *state = context;
    struct dirent **entries;
    int count = scandirat(state->fd, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        if (text_starts_with(entries[i]->d_name, PREFIX) && !is_fresh(state, entries[i]->d_name))
            unlinkat(state->fd, entries[i]->d_name, 0);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return 0;
}

void cache_store(struct state_dir *state, const struct environment *environment,
                 const struct answer *answer)
{
    struct error err;
    if (answer->caching != CACHE_COLLECTING || !answer->command->answered ||
        state_lock(state, &err) < 0)
        return;
    char *name = file_name(environment, answer->command);
    const char *output = answer->cached.length ? answer->cached.bytes : "";
    struct buffer file = {0};
    add_heading(&file, output, answer->cached.length);
    buffer_add(&file, output, answer->cached.length);
    state_use(state, remove_old_files, state, &err);
    state_replace(state, name, &file, STATE_PRIVATE, &err);
    state_unlock(state);
    buffer_free(&file);
    free(name);
}
