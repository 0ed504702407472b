#include "tests/fuzz/stand_ins.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"
#include "meter/kernel.h"
#include "model/cluster.h"
#include "runner/process.h"
#include "runner/runner.h"

#define USUAL_NOW 1800000000

/* Declares the stand-in with the type of the real function. Makemodule.am lists them too. */
#define STANDS_IN(function) __typeof__(function) stand_in_##function __asm__("__wrap_" #function)

STANDS_IN(processes_run);
STANDS_IN(runner_can_answer);
STANDS_IN(runner_has_program);
STANDS_IN(runner_host);
STANDS_IN(runner_now);
STANDS_IN(runner_uid);
STANDS_IN(kernel_read) PRINTF_LIKE(2);
STANDS_IN(access);

static const struct input *world;

void stand_ins_answer_from(const struct input *input)
{
    world = input;
}

static const char *command_of(const struct input_part *part, int64_t *status)
{
    const char *name = part->name;
    if (!scan_count(&name, status) || *status > UINT8_MAX)
        *status = 0;
    return name + strspn(name, " ");
}

static const struct input_part *find_answer(const char *const *argv)
{
    struct buffer line = {0};
    for (; *argv; argv++) {
        buffer_add_text(&line, *argv);
        buffer_add_char(&line, ' ');
    }
    const struct input_part *found = NULL;
    size_t longest = 0;
    for (size_t i = 0; i < world->count; i++) {
        int64_t status;
        const char *command = command_of(&world->parts[i], &status);
        if (strlen(command) > longest && text_starts_with(buffer_text(&line), command)) {
            found = &world->parts[i];
            longest = strlen(command);
        }
    }
    buffer_free(&line);
    return found;
}

/* In two pieces, as a pipe may cut it anywhere. */
static void play(const struct input_part *part, struct answer *answer)
{
    char *output = part_copy(part);
    const char *errors = memchr(output, '\f', part->length);
    size_t length = errors ? (size_t)(errors - output) : part->length;
    size_t cut = world->checksum % (length + 1);
    if (cut > 0)
        answer_add_output(answer, output, cut);
    if (cut < length)
        answer_add_output(answer, output + cut, length - cut);
    if (errors)
        answer_add_errors(answer, errors + 1, part->length - length - 1);
    free(output);

    int64_t status;
    command_of(part, &status);
    answer_exited(answer, (int)status);
}

static void answer_from_input(struct answer *answer)
{
    const struct input_part *part = find_answer(answer->command->argv);
    answer->started = part != NULL;
    if (part)
        play(part, answer);
    else if (answer->command->in_child)
        answer_exited(answer, 0);
    else
        answer_broken(answer, "is not in the input");
}

/* Commands that start together may end in any order. */
int stand_in_processes_run(struct answer *answers, size_t count, const struct process_rules *rules,
                           struct error *err)
{
    (void)rules;
    (void)err;
    for (size_t i = 0; i < count; i++)
        answer_from_input(&answers[world->checksum & 1 ? i : count - 1 - i]);
    return 0;
}

bool stand_in_runner_can_answer(const struct runner *runner, const char *const *argv)
{
    (void)runner;
    return find_answer(argv) != NULL;
}

bool stand_in_runner_has_program(const struct runner *runner, const char *program)
{
    (void)runner;
    (void)program;
    return true;
}

const char *stand_in_runner_host(const struct runner *runner)
{
    (void)runner;
    return "ce.example.org";
}

int64_t stand_in_runner_now(const struct runner *runner)
{
    (void)runner;
    const char *text = input_part(world, "now")->bytes;
    int64_t now;
    return scan_count(&text, &now) && now <= TIME_LIMIT ? now : USUAL_NOW;
}

/* Not root, from whom a scheduler hides nothing. */
int64_t stand_in_runner_uid(const struct runner *runner)
{
    (void)runner;
    return 61005;
}

char *stand_in_kernel_read(struct buffer *scratch, const char *path_format, ...)
{
    char *path;
    va_list args;
    va_start(args, path_format);
    EXPECT(vasprintf(&path, path_format, args) >= 0);
    va_end(args);

    buffer_free(scratch);
    for (size_t i = 0; i < world->count && !scratch->bytes; i++)
        if (*world->parts[i].name && text_ends_with(path, world->parts[i].name))
            buffer_add(scratch, world->parts[i].bytes, world->parts[i].length);
    free(path);
    return buffer_text(scratch);
}

int stand_in_access(const char *path, int mode)
{
    return text_starts_with(path, STAND_IN_ROOT) ? 0 : faccessat(AT_FDCWD, path, mode, 0);
}
