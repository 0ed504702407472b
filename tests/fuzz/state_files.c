/* The state directory's stored failure, accounts, policy and bookmarks, and a sample added to its
 * history. The history's years are the input's folders. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "history/archive.h"
#include "history/store.h"
#include "pipeline/last_snapshot.h"
#include "pipeline/planning.h"
#include "runner/accounts.h"
#include "runner/cache.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/targets.h"

static const struct environment no_programs = {.directories = WORDS("/dev/null")};

/* No fuzzer would guess a bookmark's checksum. */
static void mend_checksums(const struct input *input)
{
    for (size_t i = 0; i < input->count; i++) {
        const struct input_part *file = &input->parts[i];
        uint64_t crc;
        if (!text_ends_with(file->name, ".cache") || file->length < sizeof crc)
            continue;
        crc = crc32_z(0, (const Bytef *)file->bytes + sizeof crc, file->length - sizeof crc);
        memcpy(file->bytes, &crc, sizeof crc);
    }
}

static void resolve_accounts(struct runner *runner, struct warnings *warnings)
{
    struct cluster *cluster = cluster_new(runner_now(runner));
    cluster->holders = 1U << HOLDER_ANY_GROUP;
    cluster_owner(cluster, "", "61001", "");
    cluster_owner(cluster, "atlas001", "", "");
    cluster_owner(cluster, "", "cms", "");
    struct error err;
    EXPECT(accounts_resolve(runner, cluster, true, warnings, &err) == 0);
    cluster_free(cluster);
}

static bool loads_output(const struct state_dir *state, struct command *command,
                         const struct input_part *output)
{
    struct answer answer;
    answer_begin(&answer, command);
    cache_load(state, &no_programs, &answer);
    bool loaded = answer.caching == CACHE_LOADED;
    EXPECT(!loaded || (answer.cached.length == output->length &&
                       memcmp(buffer_text(&answer.cached), output->bytes, output->length) == 0));
    answer_free(&answer);
    return loaded;
}

/* The part "output" is kept and comes back. Then the part "kept" takes its file's place. */
static void keep_policy(struct state_dir *state, const struct input *input)
{
    const struct input_part *output = input_part(input, "output");
    struct command command = {.argv = WORDS("qconf")};
    struct answer answer;
    answer_begin(&answer, &command);
    answer.caching = CACHE_COLLECTING;
    buffer_add(&answer.cached, output->bytes, output->length);
    command.answered = true;
    cache_store(state, &no_programs, &answer);
    answer_free(&answer);
    EXPECT(loads_output(state, &command, output));

    glob_t files;
    char *pattern = xasprintf("%s/policy-*", state->path);
    EXPECT(glob(pattern, 0, NULL, &files) == 0);
    /* If it loads at all, it gives what follows its heading. */
    struct input_part kept = *input_part(input, "kept");
    size_t heading = strcspn(kept.bytes, "\n") + (strchr(kept.bytes, '\n') != NULL);
    kept.bytes += heading;
    kept.length -= heading;
    if (renameat(state->fd, "kept", AT_FDCWD, files.gl_pathv[0]) == 0)
        loads_output(state, &command, &kept);
    globfree(&files);
    free(pattern);
}

static bool add_sample(struct state_dir *state, int64_t now, struct warnings *warnings)
{
    struct snapshot *snapshot = snapshot_new(now, "slurm", "Slurm", NULL);
    snapshot_add_queue(snapshot, "long")->figures.of[FIGURE_LONGEST_WAIT] = 1000;
    struct history_options options = {UNLIMITED, UNLIMITED, 900};
    struct error err;
    bool added = state_lock(state, &err) == 0 &&
                 history_append(state, snapshot, now, &options, warnings, &err) == 0;
    state_unlock(state);
    snapshot_free(snapshot);
    return added;
}

bool fuzz_state_files(const struct input *input)
{
    mend_checksums(input);
    char *path = scratch_unpack(input);
    struct error err;
    struct state_dir *state = state_open(path, 0, &err);
    EXPECT(state);
    mkdirat(state->fd, HISTORY_DIRECTORY, 0755);
    renameat(state->fd, "2025", state->fd, HISTORY_DIRECTORY "/2025");

    struct warnings warnings = {0};
    struct last_failure failure;
    last_failure_load(state, &failure);
    struct runner *runner = runner_open(&(struct environment){0}, 1);
    runner_cache_in(runner, state);
    resolve_accounts(runner, &warnings);
    keep_policy(state, input);

    struct config *config = config_new();
    config_vo(config, "atlas");
    int64_t now = runner_now(runner);
    planning_note_use(&(struct query_result){
        .config = config, .warnings = &warnings, .now = now, .state = state});
    bool accepted = add_sample(state, now, &warnings);

    config_free(config);
    runner_close(runner);
    warnings_free(&warnings);
    state_close(state);
    scratch_remove(path);
    return accepted;
}
