/* libFuzzer's entry points. The variable FUZZ_TARGET names the target. */
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *target = getenv("FUZZ_TARGET");
    EXPECT(target);
    fuzz(target, (const char *)data, size, false);
    return 0;
}

/* Changes to single bytes seldom leave a table readable, or make a number that is just in range. */

struct mutant {
    uint8_t *data;
    size_t size, capacity;
    uint64_t random;
};

static size_t below(struct mutant *mutant, size_t limit)
{
    mutant->random = mutant->random * 6364136223846793005U + 1442695040888963407U;
    return (mutant->random >> 33) % limit;
}

struct range {
    size_t from, to;
};

/* Some run of bytes of one class. */
static struct range pick(struct mutant *mutant, int (*belongs)(int byte))
{
    size_t at = below(mutant, mutant->size);
    while (at < mutant->size && !belongs(mutant->data[at]))
        at++;
    struct range range = {at, at};
    while (range.from > 0 && belongs(mutant->data[range.from - 1]))
        range.from--;
    while (range.to < mutant->size && belongs(mutant->data[range.to]))
        range.to++;
    return range;
}

static void replace(struct mutant *mutant, struct range old, const void *bytes, size_t length)
{
    size_t size = mutant->size - (old.to - old.from) + length;
    if (size > mutant->capacity)
        return;
    void *kept = memcpy(xcalloc(length, 1), bytes, length);
    memmove(mutant->data + old.from + length, mutant->data + old.to, mutant->size - old.to);
    memcpy(mutant->data + old.from, kept, length);
    mutant->size = size;
    free(kept);
}

static int is_in_line(int byte)
{
    return byte != '\n';
}

static void change_number(struct mutant *mutant)
{
    static const char *const edges[] = {
        "0",
        "1",
        "-1",
        "65536",
        "999999",
        "10000000",
        "2147483647",
        "4294967295",
        "4294967296",
        "253402300799",
        "1099511627776",
        "9007199254740993",
        "4611686018427387904",
        "9223372036854775806",
        "9223372036854775807",
        "-9223372036854775807",
        "1e308",
        "1e-308",
    };
    const char *edge = edges[below(mutant, COUNT_OF(edges))];
    replace(mutant, pick(mutant, isdigit), edge, strlen(edge));
}

static void change_word(struct mutant *mutant)
{
    struct range other = pick(mutant, isalnum);
    size_t length = below(mutant, 4) ? other.to - other.from : 0;
    replace(mutant, pick(mutant, isalnum), mutant->data + other.from, length);
}

static void repeat_or_drop_line(struct mutant *mutant)
{
    struct range line = pick(mutant, is_in_line);
    line.to += line.to < mutant->size;
    size_t place = below(mutant, 2) ? line.from : pick(mutant, is_in_line).from;
    if (below(mutant, 2))
        replace(mutant, (struct range){place, place}, mutant->data + line.from,
                line.to - line.from);
    else
        replace(mutant, line, "", 0);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    static void (*const changes[])(struct mutant *) = {change_number, change_number, change_word,
                                                       repeat_or_drop_line};
    struct mutant mutant = {data, size, capacity, seed};
    if (size == 0 || below(&mutant, 3) == 0)
        return LLVMFuzzerMutate(data, size, capacity);
    changes[below(&mutant, COUNT_OF(changes))](&mutant);
    return mutant.size;
}
