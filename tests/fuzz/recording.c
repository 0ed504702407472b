/* A recording's directory, with every command in it played. */
#include "runner/recording.h"

#include "tests/fuzz/scratch.h"
#include "tests/fuzz/targets.h"

static void play(const struct recording *recording, const char *const *argv)
{
    const struct recorded_command *row = recording_find(recording, argv);
    EXPECT(row && recording_has_program(recording, argv[0]));
    struct buffer output = {0};
    struct command command = {.argv = argv, .on_line = collect_lines, .context = &output};
    struct answer answer;
    answer_begin(&answer, &command);
    recording_play(recording, row, &answer);
    EXPECT(command.answered ? row->status == 0 : command.problem.message[0] != '\0');
    answer_free(&answer);
    buffer_free(&output);
}

bool fuzz_recording(const struct input *input)
{
    char *path = scratch_unpack(input);
    struct error err;
    struct recording *recording = recording_open(path, &err);
    bool accepted = recording != NULL;
    for (size_t i = 0; accepted && i < recording->command_count; i++)
        play(recording, recording->commands[i].argv);
    recording_close(recording);
    scratch_remove(path);
    return accepted;
}
