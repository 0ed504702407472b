/* The order of waiting jobs within a queue: by job_sort_formula if there is one, else by age.
 * The formula is a Python expression. Its arithmetic and its common functions are judged. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "backends/pbs/server.h"
#include "base/text.h"

#define DEPTH_LIMIT 64
#define LENGTH_LIMIT 4096 /* it is read anew for each job */
#define KB_PER_MB 1024

struct formula {
    const char *at;
    const struct pbs_server *server;
    size_t job;
    unsigned depth;
    bool unjudged; /* it has more than is judged here */
};

static bool take(struct formula *formula, const char *token)
{
    formula->at += strspn(formula->at, " \t");
    bool found = text_starts_with(formula->at, token);
    formula->at += found ? strlen(token) : 0;
    return found;
}

static double give_up(struct formula *formula)
{
    formula->unjudged = true;
    formula->at = "";
    return NAN;
}

/* A resource that the job does not ask for is 0, and a size is in kB. */
static double value_named(struct formula *formula, const char *name)
{
    const struct pbs_server *server = formula->server;
    const struct job *job = &server->cluster->jobs[formula->job];
    const struct pbs_job *own = &server->jobs[formula->job];
    const struct pbs_queue *queue = pbs_queue_of(server, job);
    if (text_matches(name, WORDS("fair*share_*", "accrue_type")))
        return give_up(formula);
    if (text_equal(name, "queue_priority"))
        return queue ? (double)queue->priority : 0;
    if (text_equal(name, "job_priority"))
        return isnan(job->priority) ? 0 : job->priority;
    if (text_equal(name, "eligible_time"))
        return own->eligible_s;
    if (text_equal(name, "walltime"))
        return is_finite(job->walltime_s) ? (double)job->walltime_s : 0;
    const char *text = pbs_find(server->requests[own->request].settings, "", name);
    double amount;
    return pbs_parse_amount(text, &amount) ? amount * (pbs_is_size(text) ? KB_PER_MB : 1) : 0;
}

/* NOLINTBEGIN(misc-no-recursion): DEPTH_LIMIT bounds it */
static double read_sum(struct formula *formula);

static double read_call(struct formula *formula, const char *name)
{
    static const struct {
        const char *name;
        double (*of_one)(double);
        double (*of_two)(double, double);
    } functions[] = {
        {"abs", fabs, NULL},    {"sqrt", sqrt, NULL}, {"exp", exp, NULL},     {"log", log, NULL},
        {"log10", log10, NULL}, {"ceil", ceil, NULL}, {"floor", floor, NULL}, {"int", trunc, NULL},
        {"min", NULL, fmin},    {"max", NULL, fmax},  {"pow", NULL, pow},
    };
    double value = read_sum(formula);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (!text_equal(name, functions[i].name))
            continue;
        while (functions[i].of_two && take(formula, ",")) {
            double other = read_sum(formula);
            value = isnan(value + other) ? NAN : functions[i].of_two(value, other);
        }
        if (!take(formula, ")"))
            break;
        return functions[i].of_one ? functions[i].of_one(value) : value;
    }
    if (text_listed(name, WORDS("", "float")) && take(formula, ")"))
        return value;
    return give_up(formula);
}

static double read_operand(struct formula *formula)
{
    const char *start = formula->at;
    if (isdigit((unsigned char)*start) || *start == '.') {
        char *end;
        double number = strtod(start, &end);
        formula->at = end;
        return end == start ? give_up(formula) : number;
    }
    while (isalnum((unsigned char)*formula->at) || *formula->at == '_')
        formula->at++;
    char *name = xstrndup(start, (size_t)(formula->at - start));
    double value = take(formula, "(") ? read_call(formula, name)
                   : *name            ? value_named(formula, name)
                                      : give_up(formula);
    free(name);
    return value;
}

static double read_power(struct formula *formula)
{
    if (formula->depth == DEPTH_LIMIT)
        return give_up(formula);
    formula->depth++;
    double value;
    if (take(formula, "-")) {
        value = -read_power(formula);
    } else if (take(formula, "+")) {
        value = read_power(formula);
    } else {
        value = read_operand(formula);
        if (take(formula, "**"))
            value = pow(value, read_power(formula));
    }
    formula->depth--;
    return value;
}

static double divided(double value, double divisor)
{
    return divisor == 0 ? NAN : value / divisor;
}

static double read_product(struct formula *formula)
{
    for (double value = read_power(formula);;) {
        if (take(formula, "*")) {
            value *= read_power(formula);
        } else if (take(formula, "//")) {
            value = floor(divided(value, read_power(formula)));
        } else if (take(formula, "/")) {
            value = divided(value, read_power(formula));
        } else if (take(formula, "%")) {
            double divisor = read_power(formula);
            value -= divisor * floor(divided(value, divisor));
        } else {
            return value;
        }
    }
}

static double read_sum(struct formula *formula)
{
    for (double value = read_product(formula);;) {
        if (take(formula, "+"))
            value += read_product(formula);
        else if (take(formula, "-"))
            value -= read_product(formula);
        else
            return value;
    }
}
/* NOLINTEND(misc-no-recursion) */

/* NAN if the formula is not judged. The scheduler takes an error, such as x/0, for 0. */
static double evaluate(const struct pbs_server *server, const char *text, size_t job)
{
    struct formula formula = {.at = text, .server = server, .job = job};
    double value = read_sum(&formula);
    if (formula.unjudged || *formula.at)
        return NAN;
    return isfinite(value) ? value : 0;
}

/* A job's own Priority, from qsub -p, counts only in a formula. The model has no queue priority
 * below 0, so the jobs of such a queue carry it. */
void pbs_order_jobs(struct pbs_server *server)
{
    struct cluster *cluster = server->cluster;
    const char *formula = pbs_find(server->own.settings, "", "job_sort_formula");
    if (!(server->query->wants & (WANT_DETAILS | WANT_DIAGNOSIS)) && formula)
        return; /* no figure needs it */
    bool is_judged = !formula || strlen(formula) <= LENGTH_LIMIT;
    for (size_t i = 0; i < cluster->job_count; i++) {
        struct job *job = &cluster->jobs[i];
        const struct pbs_queue *queue = pbs_queue_of(server, job);
        if (!formula)
            job->priority = queue && queue->priority < 0 ? (double)queue->priority : 0;
        else if (is_judged && !job_holds_cpus(job) && job->state != JOB_FINISHED)
            is_judged = !isnan(job->priority = evaluate(server, formula, i));
        else
            job->priority = NAN;
    }
    if (is_judged)
        cluster->knows |= KNOWS_ORDER;
    else
        cluster_note_policy(cluster, POLICY_UNJUDGED, "job_sort_formula = %.200s", formula);
}
