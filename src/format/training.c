#include "format/training.h"

#include "base/number.h"
#include "format/table.h"

static const char *jobs_word(size_t count)
{
    return count == 1 ? "job" : "jobs";
}

static void add_scores(const struct scores *scores, bool colour, struct buffer *out)
{
    static const char *const names[RIVAL_COUNT] = {
        [RIVAL_GLUEQ] = "glueq, by queue", [RIVAL_GLUEQ_OWNER] = "glueq, by job and user",
        [RIVAL_CREAM] = "CREAM",           [RIVAL_CREAM_2012] = "CREAM of 2012",
        [RIVAL_GIP] = "OSG GIP",           [RIVAL_ARC] = "ARC",
    };
    static const struct table_column columns[] = {
        {"ESTIMATE", false}, {"OFF BY", true}, {"WITHIN 2x", true}, {"WITHIN WORST", true}};
    buffer_printf(out, "\nThe last week's %zu %s would have been predicted like this:\n",
                  scores->jobs, jobs_word(scores->jobs));
    struct table *table = table_new(columns, COUNT_OF(columns), colour);
    for (enum rival rival = 0; rival < RIVAL_COUNT; rival++) {
        const struct score *score = &scores->of[rival];
        table_text(table, NULL, "%s", names[rival]);
        table_text(table, NULL, "%.2fx", exp(score->log_error));
        table_text(table, NULL, "%.0f%%", 100 * score->within_two);
        table_text(table, NULL, "%.0f%%", 100 * score->within_worst);
    }
    table_finish(table, out);
    buffer_add_text(out, "OFF BY is the mean factor between the typical and the real wait; 1 is "
                         "exact.\n");
}

void format_training(const struct training *training, bool colour, struct buffer *out)
{
    buffer_printf(out, "Learned from %zu new %s", training->new_jobs,
                  jobs_word(training->new_jobs));
    if (training->known_jobs > 0)
        buffer_printf(out, "; %zu came at times that were learned before", training->known_jobs);
    buffer_printf(out, ". The jobs span %s.\n",
                  format_duration(training->period.until - training->period.from).text);
    if (training->scores.jobs > 0)
        add_scores(&training->scores, colour, out);
    else
        buffer_add_text(out, "No job of the last week has started, so there is none to predict.\n");
}
