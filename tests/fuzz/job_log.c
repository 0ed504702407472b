/* The meter's log, as `report --job` reads and draws it. */
#include "report/job_log.h"

#include <stdlib.h>

#include "report/job_page.h"
#include "tests/fuzz/targets.h"

bool fuzz_job_log(const struct input *input)
{
    const struct input_part *file = input_part(input, "job.ndjson");
    char *text = part_copy(file);
    struct job_log *log = job_log_new();
    struct buffer page = {0};
    struct error err;
    bool accepted =
        job_log_feed(log, text, file->length, &err) == 0 && job_log_finish(log, &err) == 0;
    if (accepted) {
        job_page_add(&page, log);
        EXPECT(strlen(page.bytes) == page.length);
    }
    buffer_free(&page);
    job_log_free(log);
    free(text);
    return accepted;
}
