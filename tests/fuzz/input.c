#include "tests/fuzz/input.h"

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/text.h"

#define MARK "@@@ "

static const char *find(const char *from, const char *end, const char *text)
{
    const char *found = memmem(from, (size_t)(end - from), text, strlen(text));
    return found ? found : end;
}

static char *copy(const char *bytes, size_t length)
{
    return memcpy(xcalloc(length + 1, 1), bytes, length);
}

struct input input_split(const char *bytes, size_t length)
{
    struct input input = {.checksum = (unsigned)crc32_z(0, (const Bytef *)bytes, length)};
    const char *end = bytes + length;
    for (const char *mark = find(bytes, end, MARK); mark < end;) {
        const char *name = mark + strlen(MARK), *name_end = find(name, end, "\n");
        const char *content = name_end + (name_end < end);
        mark = find(content, end, MARK);
        size_t size = (size_t)(mark - content);
        *APPEND(input.parts, input.count) =
            (struct input_part){copy(name, (size_t)(name_end - name)), copy(content, size), size};
    }
    return input;
}

void input_free(struct input *input)
{
    for (size_t i = 0; i < input->count; i++) {
        free(input->parts[i].name);
        free(input->parts[i].bytes);
    }
    free(input->parts);
}

const struct input_part *input_part(const struct input *input, const char *name)
{
    static char nothing[1];
    static const struct input_part absent = {nothing, nothing, 0};
    for (size_t i = 0; i < input->count; i++)
        if (text_equal(input->parts[i].name, name))
            return &input->parts[i];
    return &absent;
}

char *part_copy(const struct input_part *part)
{
    return copy(part->bytes, part->length);
}

bool input_takes_turn(const struct input *input, size_t step, size_t steps)
{
    return input->thorough || input->checksum % steps == step;
}

_Noreturn void expectation_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    abort();
}
