#include "report/plan_chart.h"

#include "base/clock.h"
#include "base/number.h"
#include "report/page.h"

#define STRETCHES 240

/* Whether three in four planned jobs start by then; or without any, running jobs end. */
static bool shows_most(const struct plan *plan, int64_t until)
{
    double shown = 0, all = 0;
    for (size_t i = 0; i < plan->allocation_count; i++) {
        const struct allocation *allocation = &plan->allocations[i];
        int64_t round_s = max64((allocation->end - allocation->start) / allocation->rounds, 1);
        int64_t begun = until < allocation->start ? 0 : (until - allocation->start) / round_s + 1;
        shown += (double)allocation->tasks * (double)min64(begun, allocation->rounds);
        all += (double)allocation->tasks * allocation->rounds;
    }
    for (size_t i = 0; plan->allocation_count == 0 && i < plan->running_count; i++) {
        shown += plan->running[i].end <= until;
        all += plan->running[i].end != UNLIMITED;
    }
    return shown >= 0.75 * all;
}

/* One job that starts days ahead must not squeeze all others into a corner. */
static int64_t span_of(const struct plan *plan)
{
    static const int64_t hours[] = {1, 2, 4, 6, 12, 18, 24, 36, 48, 72, 120, 168};
    size_t choice = 0;
    while (choice + 1 < COUNT_OF(hours) &&
           !shows_most(plan, plan->cluster->now + hours[choice] * HOUR_S * 9 / 10))
        choice++;
    return hours[choice] * HOUR_S;
}

static void add_chart(struct buffer *out, const struct plan *plan, int64_t cpus_up)
{
    int64_t span_s = span_of(plan);
    struct plan_load loads[STRETCHES];
    double running[STRETCHES], planned[STRETCHES], backfilled[STRETCHES], up[STRETCHES];
    plan_loads(plan, plan->cluster->now + span_s, loads, STRETCHES);
    for (size_t i = 0; i < STRETCHES; i++) {
        running[i] = loads[i].running;
        planned[i] = loads[i].planned;
        backfilled[i] = loads[i].backfilled;
        up[i] = (double)cpus_up;
    }
    const struct chart_series series[] = {
        {"Running", running, CHART_AREA, CHART_BLUE},
        {"Planned in turn", planned, CHART_AREA, CHART_ORANGE},
        {"Backfilled", backfilled, CHART_AREA, CHART_GREEN},
        {"CPUs up", up, CHART_DASHED_LINE, CHART_INK},
    };
    chart_add_figure(out, &(struct chart){.title = "Cores over time",
                                          .note = "from the time of this page",
                                          .window_s = span_s / STRETCHES,
                                          .window_count = STRETCHES,
                                          .series = series,
                                          .series_count = COUNT_OF(series) - !is_finite(cpus_up),
                                          .in_steps = true,
                                          .elapsed = true});
}

/* Returns whether the plan was cut short. */
static bool add_tally(struct buffer *out, const struct plan *plan)
{
    int64_t placed = 0, backfilled = 0, unplaced[PLAN_OUTCOME_COUNT] = {0}, waiting = 0;
    for (const struct planned_job *job = plan->jobs; job != END_OF(plan->jobs, plan->job_count);
         job++) {
        uint32_t tasks = plan->cluster->jobs[job->rank.job].tasks;
        waiting += tasks;
        placed += job->planned_tasks;
        unplaced[job->outcome] += tasks - job->planned_tasks;
    }
    for (size_t i = 0; i < plan->allocation_count; i++)
        if (plan->allocations[i].backfills)
            backfilled += (int64_t)plan->allocations[i].tasks * plan->allocations[i].rounds;

    buffer_add_text(out, "<div><h3>Waiting jobs with a start</h3><p class=\"lead\"><b>");
    page_add_count(out, placed);
    buffer_add_text(out, "</b> of ");
    page_add_count(out, waiting);
    buffer_add_text(out, "</p>\n<dl class=\"rows\">\n");
    page_add_count_row(out, "In turn", placed - backfilled);
    page_add_count_row(out, "Backfilled", backfilled);
    buffer_add_text(out, "</dl>\n");
    if (placed < waiting) {
        buffer_add_text(out, "<dl class=\"rows reasons\">\n");
        for (size_t outcome = 0; outcome < PLAN_OUTCOME_COUNT; outcome++)
            if (unplaced[outcome] > 0)
                page_add_count_row(out, plan_outcome_texts[outcome].label, unplaced[outcome]);
        buffer_add_text(out, "</dl>\n");
    }
    buffer_add_text(out, "</div>");
    return unplaced[PLAN_CUT_SHORT] > 0;
}

void plan_chart_add_section(struct buffer *out, const struct plan *plan, int64_t cpus_up)
{
    buffer_add_text(out, "<section class=\"current\" id=\"plan\">"
                         "<div class=\"heading\"><h2>Plan</h2></div>\n");
    if (plan->running_count == 0 && plan->job_count == 0) {
        buffer_add_text(out, "<p class=\"card soft\">No job runs or waits.</p></section>\n");
        return;
    }
    buffer_add_text(out, "<div class=\"card plan\">");
    add_chart(out, plan, cpus_up);
    bool cut_short = add_tally(out, plan);
    buffer_printf(out,
                  "</div>\n<p class=\"note\">If every job ran to its time limit and no other came. "
                  "A backfilled job starts ahead of its turn, in a hole where it delays no other."
                  "%s</p></section>\n",
                  cut_short ? " <b>The plan was cut short to bound its cost:</b> jobs that it did "
                              "not reach are missing from the picture."
                            : "");
}
