/* The meter's logs, one in each part, as `report --job` reads and draws them. */
#include "report/job_log.h"

#include <stdlib.h>

#include "report/job_page.h"
#include "tests/fuzz/targets.h"

static bool read_log(struct job_logs *logs, const struct input_part *file)
{
    char *text = part_copy(file);
    struct error err;
    bool accepted =
        job_logs_feed(logs, text, file->length, &err) == 0 && job_logs_finish_file(logs, &err) == 0;
    free(text);
    return accepted;
}

bool fuzz_job_log(const struct input *input)
{
    struct job_logs *logs = job_logs_new();
    struct buffer page = {0};
    struct error err;
    bool accepted = input->count > 0;
    for (size_t i = 0; accepted && i < input->count; i++)
        accepted = read_log(logs, &input->parts[i]);
    accepted = accepted && job_page_add(&page, logs, &err) == 0;
    EXPECT(!accepted || strlen(page.bytes) == page.length);
    buffer_free(&page);
    job_logs_free(logs);
    return accepted;
}
