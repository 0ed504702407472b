#include "ldif/glue2.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "ldif/attributes.h"
#include "ldif/environments.h"
#include "ldif/shares.h"
#include "model/cluster.h"

#define CAPABILITY "executionmanagement.jobexecution"

struct service {
    struct ldif_writer *writer;
    const struct snapshot *snapshot;
    struct identity *identity;
    const struct ce_config *ce;
    struct environments environments;
    char *dn;
    struct glue2_time time;
};

static const char *text_or(const char *text, const char *placeholder)
{
    return text ? text : placeholder;
}

/* For an entry that holds figures. Others stay the same from run to run, and cost no update. */
static void write_time(const struct service *service)
{
    ldif_text(service->writer, "GLUE2EntityCreationTime", service->time.text);
    ldif_number(service->writer, "GLUE2EntityValidity", service->ce->validity_s);
}

static void end_entry(struct ldif_writer *writer)
{
    ldif_text(writer, "GLUE2EntityOtherInfo", GLUE2_PROVIDER_MARK);
    ldif_end(writer);
}

/* The ID of an entry that belongs to another, for the caller to free. */
static char *dependent_id(const char *id, const char *suffix)
{
    char *joined = xasprintf("%s:%s", id, suffix);
    struct buffer safe = {0};
    ldif_add_safe(&safe, joined, true);
    free(joined);
    return buffer_take(&safe);
}

static void begin_policy(const struct service *service, const char *parent_attribute,
                         const char *parent_id, const char *classes)
{
    char *parent = ldif_child_dn(parent_attribute, parent_id, service->dn);
    char *id = dependent_id(parent_id, "policy");
    ldif_begin(service->writer, "GLUE2PolicyID", id, parent, classes);
    ldif_text(service->writer, "GLUE2PolicyScheme", "org.glite.standard");
    free(id);
    free(parent);
}

static void write_rules(const struct service *service, const char *vo)
{
    ldif_prefixed(service->writer, "GLUE2PolicyRule", "VO:", vo);
    for (const char *const *fqan = identity_fqans(service->identity, vo); fqan && *fqan; fqan++)
        ldif_prefixed(service->writer, "GLUE2PolicyRule", "VOMS:", *fqan);
    ldif_text(service->writer, "GLUE2PolicyUserDomainForeignKey", vo);
}

static void write_info(struct ldif_writer *writer, const char *name, const char *type,
                       int64_t count)
{
    if (count == UNKNOWN)
        return;
    char *info = xasprintf("%s%s%s=%" PRId64, name, *type ? "." : "", type, count);
    ldif_text(writer, "GLUE2EntityOtherInfo", info);
    free(info);
}

/* The schema has no class for accelerators. */
static void write_gpus(struct ldif_writer *writer, const char *name, struct gpu_counts gpus)
{
    struct gpu_count all = {0};
    for (const struct gpu_count *type = gpus.types; type != END_OF(gpus.types, gpus.count);
         type++) {
        all.total = sum_if_known(all.total, min64(type->total, AMOUNT_LIMIT));
        all.free = sum_if_known(all.free, min64(type->free, AMOUNT_LIMIT));
        if (*type->type) {
            write_info(writer, name, type->type, type->total);
            write_info(writer, "FreeGPUs", type->type, type->free);
        }
    }
    if (gpus.count > 0) {
        write_info(writer, name, "", all.total);
        write_info(writer, "FreeGPUs", "", all.free);
    }
}

static void write_service(const struct service *service)
{
    struct ldif_writer *writer = service->writer;
    const struct ce_config *ce = service->ce;
    ldif_begin(writer, "GLUE2ServiceID", service->identity->service_id, ce->glue2_base,
               "GLUE2Entity GLUE2Service GLUE2ComputingService");
    write_time(service);
    ldif_text(writer, "GLUE2ServiceType", ce->service_type);
    ldif_text(writer, "GLUE2ServiceCapability", CAPABILITY);
    ldif_text(writer, "GLUE2ServiceQualityLevel", ce->quality_level);
    ldif_text(writer, "GLUE2ServiceAdminDomainForeignKey", text_or(ce->site, UNDEFINED_TEXT));
    struct attributes figures = {0};
    glue2_service_attributes(&figures, service->snapshot);
    attributes_write(writer, &figures);
    end_entry(writer);
}

/* The statuses are in order from the most open. */
static int64_t best_status(const struct snapshot *snapshot)
{
    int64_t best = STATUS_CLOSED;
    for (size_t i = 0; i < snapshot->queue_count; i++)
        best = min64(best, known_or(snapshot->queues[i].figures.of[FIGURE_STATUS], STATUS_CLOSED));
    return best;
}

static void write_endpoint(const struct service *service, const struct endpoint *endpoint)
{
    struct ldif_writer *writer = service->writer;
    const struct identity *identity = service->identity;
    const struct ce_config *ce = service->ce;
    ldif_begin(writer, "GLUE2EndpointID", endpoint->id, service->dn,
               "GLUE2Entity GLUE2Endpoint GLUE2ComputingEndpoint");
    write_time(service);
    ldif_text(writer, "GLUE2EndpointURL", endpoint->url);
    ldif_text(writer, "GLUE2EndpointCapability", CAPABILITY);
    ldif_text(writer, "GLUE2EndpointInterfaceName", text_or(ce->interface, UNDEFINED_TEXT));
    ldif_text(writer, "GLUE2EndpointInterfaceVersion", ce->interface_version);
    ldif_text(writer, "GLUE2EndpointImplementationName", ce->implementation);
    ldif_text(writer, "GLUE2EndpointImplementationVersion", ce->implementation_version);
    ldif_text(writer, "GLUE2EndpointQualityLevel", ce->quality_level);
    ldif_text(writer, "GLUE2EndpointHealthState", service->snapshot->no_data ? "critical" : "ok");
    if (service->snapshot->no_data)
        ldif_text(writer, "GLUE2EndpointHealthStateInfo", "The batch system does not answer");
    ldif_text(writer, "GLUE2EndpointServingState",
              glue2_serving_state(best_status(service->snapshot)));
    ldif_text(writer, "GLUE2EndpointServiceForeignKey", identity->service_id);
    ldif_text(writer, "GLUE2ComputingEndpointComputingServiceForeignKey", identity->service_id);
    end_entry(writer);
}

/* Admits the VOs that may use some queue. */
static void write_access_policy(const struct service *service, const char *endpoint_id)
{
    const struct snapshot *snapshot = service->snapshot;
    struct intern_table vos = {0};
    for (size_t i = 0; i < snapshot->queue_count; i++)
        for (size_t vo = 0; vo < snapshot->queues[i].vo_count; vo++)
            if (!snapshot->queues[i].vos[vo].refused)
                intern_add(&vos, snapshot->queues[i].vos[vo].name);
    if (vos.count > 0) {
        begin_policy(service, "GLUE2EndpointID", endpoint_id,
                     "GLUE2Entity GLUE2Policy GLUE2AccessPolicy");
        for (size_t vo = 0; vo < vos.count; vo++)
            write_rules(service, vos.items[vo].text);
        ldif_text(service->writer, "GLUE2AccessPolicyEndpointForeignKey", endpoint_id);
        end_entry(service->writer);
    }
    intern_free(&vos);
}

static void write_manager(const struct service *service)
{
    struct ldif_writer *writer = service->writer;
    const struct snapshot *snapshot = service->snapshot;
    const struct identity *identity = service->identity;
    ldif_begin(writer, "GLUE2ManagerID", identity->manager_id, service->dn,
               "GLUE2Entity GLUE2Manager GLUE2ComputingManager");
    write_time(service);
    ldif_text(writer, "GLUE2ManagerProductName", snapshot->product);
    struct attributes figures = {0};
    glue2_manager_attributes(&figures, snapshot);
    attributes_write(writer, &figures);
    ldif_number(writer, "GLUE2ComputingManagerTotalPhysicalCPUs", service->ce->physical_cpus);
    ldif_number(writer, "GLUE2ComputingManagerTotalLogicalCPUs",
                known_or(service->ce->logical_cpus, snapshot->cluster.of[FIGURE_CAPACITY_CPUS]));
    write_gpus(writer, "TotalGPUs", snapshot->gpus);
    ldif_text(writer, "GLUE2ManagerServiceForeignKey", identity->service_id);
    ldif_text(writer, "GLUE2ComputingManagerComputingServiceForeignKey", identity->service_id);
    end_entry(writer);
}

/* As ARC's client reads a job's request: the version starts at the first digit after a '-'. */
static size_t name_length(const char *tag)
{
    size_t length = 1;
    while (tag[length] && !(tag[length] == '-' && isdigit((unsigned char)tag[length + 1])))
        length++;
    return length;
}

static void write_software(const struct service *service)
{
    struct ldif_writer *writer = service->writer;
    struct identity *identity = service->identity;
    char *parent = ldif_child_dn("GLUE2ManagerID", identity->manager_id, service->dn);
    char *start = dependent_id(identity->manager_id, "");
    struct intern_table ids = {0};
    for (const char **tag = service->ce->software; tag && *tag; tag++) {
        char *name = xstrndup(*tag, name_length(*tag));
        ldif_begin(writer, "GLUE2ApplicationEnvironmentID",
                   identity_join(identity, &ids, start, identity_word(identity, *tag)), parent,
                   "GLUE2Entity GLUE2ApplicationEnvironment");
#define APPLICATION(name) writer, "GLUE2ApplicationEnvironment" name
        ldif_text(APPLICATION("AppName"), name);
        ldif_text(APPLICATION("AppVersion"), (*tag)[strlen(name)] ? *tag + strlen(name) + 1 : NULL);
        ldif_text(APPLICATION("ComputingManagerForeignKey"), identity->manager_id);
        for (size_t i = 0; i < service->environments.count; i++)
            ldif_text(APPLICATION("ExecutionEnvironmentForeignKey"),
                      service->environments.items[i].id);
#undef APPLICATION
        end_entry(writer);
        free(name);
    }
    intern_free(&ids);
    free(start);
    free(parent);
}

static void write_environment(const struct service *service, const struct environment *nodes)
{
    struct ldif_writer *writer = service->writer;
    const struct ce_config *ce = service->ce;
    ldif_begin(writer, "GLUE2ResourceID", nodes->id, service->dn,
               "GLUE2Entity GLUE2Resource GLUE2ExecutionEnvironment");
#define ENVIRONMENT(name) writer, "GLUE2ExecutionEnvironment" name
    ldif_text(ENVIRONMENT("Platform"), text_or(nodes->glue2_platform, UNDEFINED_TEXT));
    ldif_number(ENVIRONMENT("TotalInstances"), nodes->kind.nodes);
    ldif_number(ENVIRONMENT("LogicalCPUs"), nodes->kind.cpus);
    ldif_text(ENVIRONMENT("CPUVendor"), ce->cpu_vendor);
    ldif_text(ENVIRONMENT("CPUModel"), ce->cpu_model);
    ldif_number(ENVIRONMENT("CPUClockSpeed"), ce->cpu_clock_mhz);
    ldif_text(ENVIRONMENT("CPUTimeScalingFactor"), ce->cpu_time_scaling);
    ldif_text(ENVIRONMENT("WallTimeScalingFactor"), ce->wall_time_scaling);
    ldif_number(ENVIRONMENT("MainMemorySize"), known_or(nodes->kind.memory_mb, UNDEFINED_NUMBER));
    ldif_number(ENVIRONMENT("VirtualMemorySize"), nodes->virtual_memory_mb);
    ldif_text(ENVIRONMENT("OSFamily"), text_or(ce->os_family, UNDEFINED_TEXT));
    ldif_text(ENVIRONMENT("OSName"), ce->os_name);
    ldif_text(ENVIRONMENT("OSVersion"), ce->os_release);
    ldif_text(ENVIRONMENT("ConnectivityIn"), text_or(ce->inbound, "UNDEFINED"));
    ldif_text(ENVIRONMENT("ConnectivityOut"), text_or(ce->outbound, "UNDEFINED"));
    ldif_text(ENVIRONMENT("ComputingManagerForeignKey"), service->identity->manager_id);
#undef ENVIRONMENT
    write_gpus(writer, "GPUs", nodes->kind.gpu_types);
    ldif_text(writer, "GLUE2ResourceManagerForeignKey", service->identity->manager_id);
    end_entry(writer);
}

static void write_benchmark(const struct service *service, const char *environment_id,
                            const char *type, const char *value)
{
    if (!value)
        return;
    struct ldif_writer *writer = service->writer;
    char *parent = ldif_child_dn("GLUE2ResourceID", environment_id, service->dn);
    char *id = dependent_id(environment_id, type);
    ldif_begin(writer, "GLUE2BenchmarkID", id, parent, "GLUE2Entity GLUE2Benchmark");
    ldif_text(writer, "GLUE2BenchmarkType", type);
    ldif_text(writer, "GLUE2BenchmarkValue", value);
    ldif_text(writer, "GLUE2BenchmarkExecutionEnvironmentForeignKey", environment_id);
    ldif_text(writer, "GLUE2BenchmarkComputingManagerForeignKey", service->identity->manager_id);
    end_entry(writer);
    free(id);
    free(parent);
}

static void write_endpoint_keys(const struct service *service, const char *name)
{
    for (size_t i = 0; i < service->identity->endpoint_count; i++)
        ldif_text(service->writer, name, service->identity->endpoints[i].id);
}

static void write_environment_keys(const struct service *service, const char *name, size_t queue)
{
    struct environments all = service->environments;
    for (size_t i = 0; i < all.count; i++)
        if (environment_serves(all, &all.items[i], queue))
            ldif_text(service->writer, name, all.items[i].id);
}

static void write_share(void *context, const struct share *share)
{
    const struct service *service = context;
    struct ldif_writer *writer = service->writer;
    struct identity *identity = service->identity;
    const struct queue_view *queue = &service->snapshot->queues[share->queue];
    const char *id = identity_share_id(
        identity, share->of_all_queues ? NULL : identity->queue_words[share->queue], share->vo);
    ldif_begin(writer, "GLUE2ShareID", id, service->dn,
               "GLUE2Entity GLUE2Share GLUE2ComputingShare");
    write_time(service);
    ldif_text(writer, "GLUE2ComputingShareMappingQueue", queue->name);
    struct attributes figures = {0};
    glue2_share_attributes(&figures, &share->figures, share->shorter_jobs);
    attributes_write(writer, &figures);
    /* EGI's profile demands these three: no limit that we know of, and no promise. */
    ldif_number(writer, "GLUE2ComputingShareMaxVirtualMemory", UNDEFINED_NUMBER);
    ldif_number(writer, "GLUE2ComputingShareGuaranteedMainMemory", 0);
    ldif_number(writer, "GLUE2ComputingShareGuaranteedVirtualMemory", 0);
    write_gpus(writer, "TotalGPUs", queue->gpus);
    ldif_text(writer, "GLUE2ShareServiceForeignKey", identity->service_id);
    if (service->ce->flavour != FLAVOUR_ARC) /* DIRAC takes no share that has it for ARC's */
        write_endpoint_keys(service, "GLUE2ShareEndpointForeignKey");
    write_environment_keys(service, "GLUE2ShareResourceForeignKey", share->queue);
    ldif_text(writer, "GLUE2ComputingShareComputingServiceForeignKey", identity->service_id);
    write_endpoint_keys(service, "GLUE2ComputingShareComputingEndpointForeignKey");
    write_environment_keys(service, "GLUE2ComputingShareExecutionEnvironmentForeignKey",
                           share->queue);
    end_entry(writer);
    if (!share->vo)
        return;
    begin_policy(service, "GLUE2ShareID", id, "GLUE2Entity GLUE2Policy GLUE2MappingPolicy");
    write_rules(service, share->vo);
    ldif_text(writer, "GLUE2MappingPolicyShareForeignKey", id);
    end_entry(writer);
}

void format_glue2(const struct snapshot *snapshot, struct identity *identity, struct buffer *out,
                  FILE *overflow)
{
    struct ldif_writer writer = {.out = out, .overflow = overflow};
    struct service service = {
        .writer = &writer,
        .snapshot = snapshot,
        .identity = identity,
        .ce = identity->ce,
        .environments = environments_list(snapshot, identity),
        .dn = ldif_child_dn("GLUE2ServiceID", identity->service_id, identity->ce->glue2_base),
        .time = glue2_time(snapshot->time),
    };
    write_service(&service);
    for (size_t i = 0; i < identity->endpoint_count; i++) {
        write_endpoint(&service, &identity->endpoints[i]);
        write_access_policy(&service, identity->endpoints[i].id);
    }
    write_manager(&service);
    write_software(&service);
    for (size_t i = 0; i < service.environments.count; i++) {
        const struct environment *nodes = &service.environments.items[i];
        write_environment(&service, nodes);
        write_benchmark(&service, nodes->id, "hep-spec06", service.ce->hepspec06);
        write_benchmark(&service, nodes->id, "hepscore23", service.ce->hepscore23);
    }
    shares_visit(snapshot, service.ce->flavour, write_share, &service);
    free(service.dn);
    ldif_writer_free(&writer);
}
