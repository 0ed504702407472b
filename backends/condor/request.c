#include "backends/condor/request.h"

#include <stdlib.h>

#include "backends/condor/settings.h"

/* -af prints strings raw, so text passes a pattern and numbers pass int(). The plain form trusts
 * QDate, JobStatus and JobUniverse, which an owner can set to text, and that AcctGroup has the same
 * value twice. The guarded form trusts only what the schedd keeps owners from changing. */
#define PLAIN_GROUP                                                                                \
    "ifThenElse(regexp(\"^[-.0-9A-Z_a-z]+\\z\", AcctGroup) =?= true, toLower(AcctGroup), \"-\")"
#define SAFE_TEXT(value) "regexps(\"^[-./=0-9A-Z_a-z]{1,200}\\z\", " value ", \"\\0\")"
#define GUARDED_GROUP "toLower(" SAFE_TEXT("AcctGroup") ")"

/* The schedd sets these from the job's proxy, and drops them if the owner does. */
#define PROXY_VO "x509UserProxyFirstFQAN ?: x509UserProxyVOName"

static const char **add_words(const char **end, const char *const *words)
{
    while (*words)
        *end++ = *words++;
    return end;
}

static void spell(struct condor_request *request)
{
    bool guarded = request->guarded || request->extras;
    const char **end = request->argv, *submitted = guarded ? "int(QDate)" : "QDate";
    *end++ = "condor_q";
    if (request->global)
        *end++ = "-global";
    *end++ = "-allusers";
    if (request->factories)
        *end++ = "-factory";
    *end++ = "-af:t";

    const char **first = end;
    const char *status = guarded ? "int(JobStatus)" : "JobStatus";
    const char *universe = guarded ? "int(JobUniverse)" : "JobUniverse";
    if (request->factories)
        end = add_words(end, WORDS("ClusterId", "Owner", submitted, "int(TotalSubmitProcs)",
                                   "int(JobMaterializeNextProcId)", "int(RequestCpus)"));
    else
        end = add_words(end, WORDS("ClusterId", "ProcId", status, universe, "Owner", submitted,
                                   "ServerTime", "int(JobCurrentStartDate)", "int(CpusProvisioned)",
                                   "int(RequestCpus)", "int(MaxHosts)", "int(DeferralTime)"));
    *end++ = guarded ? GUARDED_GROUP : PLAIN_GROUP;
    if (request->extras & EXTRA_VO)
        *end++ = request->vo_column;
    if (request->extras & EXTRA_WALLTIME)
        *end++ = request->walltime_column;
    if (request->extras & EXTRA_DETAILS)
        end = add_words(end, WORDS("int(JobPrio)", "int(HoldReasonCode)"));
    *end = NULL;
    request->columns = (size_t)(end - first);
}

/* VOs that are defined by accounts alone need no further column. */
static bool uses_vo_attribute(const struct query *query)
{
    if (!(query->wants & WANT_VO_LABELS))
        return false;
    const struct condor_settings *settings = query->settings;
    bool configured = settings->vo_attribute != NULL;
    for (size_t i = 0; i < query->config->vo_count; i++)
        configured |= query->config->vos[i].fqans != NULL;
    return configured;
}

bool condor_request_prepare(struct condor_request *request, const struct query *query)
{
    const struct condor_settings *settings = query->settings;
    const char *vo = settings->vo_attribute, *walltime = settings->walltime_attribute;
    request->vo_column = xasprintf(SAFE_TEXT("%s"), vo ? vo : PROXY_VO);
    request->walltime_column = xasprintf("int(%s)", walltime ? walltime : "MaxRuntime");
    unsigned wanted = (uses_vo_attribute(query) ? EXTRA_VO : 0) | (walltime ? EXTRA_WALLTIME : 0) |
                      (query->wants & WANT_DETAILS ? EXTRA_DETAILS : 0);

    /* The last round comes back to the wanted form, for the error message to name. */
    for (unsigned flips = 0; flips <= EXTRA_ALL + 1; flips++) {
        request->extras = (wanted ^ flips) & EXTRA_ALL;
        spell(request);
        if (runner_can_answer(query->runner, request->argv))
            return true;
    }
    return false;
}

void condor_request_free(struct condor_request *request)
{
    free(request->vo_column);
    free(request->walltime_column);
}
