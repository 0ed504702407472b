/* The meter's log, as `report --job` reads and draws it. */
#include "report/job_log.h"

#include <stdlib.h>

#include "report/job_page.h"
#include "tests/fuzz/targets.h"

bool fuzz_job_log(const struct input *input)
{
    const struct input_part *file = input_part(input, "job.ndjson");
    char *text = part_copy(file);
    struct job_logs *logs = job_logs_new();
    struct buffer page = {0};
    struct error err;
    bool accepted = job_logs_feed(logs, text, file->length, &err) == 0 &&
                    job_logs_finish_file(logs, &err) == 0 && job_page_add(&page, logs, &err) == 0;
    EXPECT(!accepted || strlen(page.bytes) == page.length);
    buffer_free(&page);
    job_logs_free(logs);
    free(text);
    return accepted;
}
