#include "ldif/glue2.h"

#include <stdlib.h>

#include "base/number.h"
#include "ldif/attributes.h"

#define CAPABILITY "executionmanagement.jobexecution"

struct service {
    struct ldif_writer *writer;
    const struct snapshot *snapshot;
    struct identity *identity;
    const struct ce_config *ce;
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

static void write_endpoint(const struct service *service)
{
    struct ldif_writer *writer = service->writer;
    const struct identity *identity = service->identity;
    const struct ce_config *ce = service->ce;
    ldif_begin(writer, "GLUE2EndpointID", identity->endpoint_id, service->dn,
               "GLUE2Entity GLUE2Endpoint GLUE2ComputingEndpoint");
    write_time(service);
    ldif_text(writer, "GLUE2EndpointURL", identity->endpoint_url);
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
static void write_access_policy(const struct service *service)
{
    const struct snapshot *snapshot = service->snapshot;
    const char *endpoint_id = service->identity->endpoint_id;
    struct intern_table vos = {0};
    for (size_t i = 0; i < snapshot->queue_count; i++)
        for (size_t vo = 0; vo < snapshot->queues[i].vo_count; vo++)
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
    ldif_text(writer, "GLUE2ManagerServiceForeignKey", identity->service_id);
    ldif_text(writer, "GLUE2ComputingManagerComputingServiceForeignKey", identity->service_id);
    end_entry(writer);
}

static int64_t count_nodes(const struct figures *cluster)
{
    int64_t nodes = UNKNOWN;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (figure_table[figure].unit == UNIT_NODES && cluster->of[figure] != UNKNOWN)
            nodes = capped_sum(known_or(nodes, 0), cluster->of[figure]);
    return nodes;
}

static void write_environment(const struct service *service)
{
    struct ldif_writer *writer = service->writer;
    const struct ce_config *ce = service->ce;
    const struct figures *seen = &service->snapshot->cluster;
    int64_t memory_mb = known_or(ce->node_memory_mb, seen->of[FIGURE_NODE_MEMORY]);
    ldif_begin(writer, "GLUE2ResourceID", service->identity->environment_id, service->dn,
               "GLUE2Entity GLUE2Resource GLUE2ExecutionEnvironment");
#define ENVIRONMENT(name) writer, "GLUE2ExecutionEnvironment" name
    ldif_text(ENVIRONMENT("Platform"), text_or(ce->platform, UNDEFINED_TEXT));
    ldif_number(ENVIRONMENT("TotalInstances"), count_nodes(seen));
    ldif_number(ENVIRONMENT("LogicalCPUs"), known_or(ce->node_cpus, seen->of[FIGURE_NODE_CPUS]));
    ldif_text(ENVIRONMENT("CPUVendor"), ce->cpu_vendor);
    ldif_text(ENVIRONMENT("CPUModel"), ce->cpu_model);
    ldif_number(ENVIRONMENT("CPUClockSpeed"), ce->cpu_clock_mhz);
    ldif_text(ENVIRONMENT("CPUTimeScalingFactor"), ce->cpu_time_scaling);
    ldif_text(ENVIRONMENT("WallTimeScalingFactor"), ce->wall_time_scaling);
    ldif_number(ENVIRONMENT("MainMemorySize"), known_or(memory_mb, UNDEFINED_NUMBER));
    ldif_number(ENVIRONMENT("VirtualMemorySize"), ce->node_virtual_memory_mb);
    ldif_text(ENVIRONMENT("OSFamily"), text_or(ce->os_family, UNDEFINED_TEXT));
    ldif_text(ENVIRONMENT("OSName"), ce->os_name);
    ldif_text(ENVIRONMENT("OSVersion"), ce->os_release);
    ldif_text(ENVIRONMENT("ConnectivityIn"), text_or(ce->inbound, "UNDEFINED"));
    ldif_text(ENVIRONMENT("ConnectivityOut"), text_or(ce->outbound, "UNDEFINED"));
    ldif_text(ENVIRONMENT("ComputingManagerForeignKey"), service->identity->manager_id);
#undef ENVIRONMENT
    ldif_text(writer, "GLUE2ResourceManagerForeignKey", service->identity->manager_id);
    end_entry(writer);
}

static void write_benchmark(const struct service *service)
{
    struct ldif_writer *writer = service->writer;
    const struct identity *identity = service->identity;
    char *parent = ldif_child_dn("GLUE2ResourceID", identity->environment_id, service->dn);
    char *id = dependent_id(identity->environment_id, "hep-spec06");
    ldif_begin(writer, "GLUE2BenchmarkID", id, parent, "GLUE2Entity GLUE2Benchmark");
    ldif_text(writer, "GLUE2BenchmarkType", "hep-spec06");
    ldif_text(writer, "GLUE2BenchmarkValue", service->ce->hepspec06);
    ldif_text(writer, "GLUE2BenchmarkExecutionEnvironmentForeignKey", identity->environment_id);
    ldif_text(writer, "GLUE2BenchmarkComputingManagerForeignKey", identity->manager_id);
    end_entry(writer);
    free(id);
    free(parent);
}

static void write_share(const struct service *service, const char *id, const char *queue,
                        const struct figures *share)
{
    struct ldif_writer *writer = service->writer;
    const struct identity *identity = service->identity;
    ldif_begin(writer, "GLUE2ShareID", id, service->dn,
               "GLUE2Entity GLUE2Share GLUE2ComputingShare");
    write_time(service);
    ldif_text(writer, "GLUE2ComputingShareMappingQueue", queue);
    struct attributes figures = {0};
    glue2_share_attributes(&figures, share);
    attributes_write(writer, &figures);
    /* EGI's profile demands these three: no limit that we know of, and no promise. */
    ldif_number(writer, "GLUE2ComputingShareMaxVirtualMemory", UNDEFINED_NUMBER);
    ldif_number(writer, "GLUE2ComputingShareGuaranteedMainMemory", 0);
    ldif_number(writer, "GLUE2ComputingShareGuaranteedVirtualMemory", 0);
    ldif_text(writer, "GLUE2ShareServiceForeignKey", identity->service_id);
    ldif_text(writer, "GLUE2ShareEndpointForeignKey", identity->endpoint_id);
    ldif_text(writer, "GLUE2ShareResourceForeignKey", identity->environment_id);
    ldif_text(writer, "GLUE2ComputingShareComputingServiceForeignKey", identity->service_id);
    ldif_text(writer, "GLUE2ComputingShareComputingEndpointForeignKey", identity->endpoint_id);
    ldif_text(writer, "GLUE2ComputingShareExecutionEnvironmentForeignKey",
              identity->environment_id);
    end_entry(writer);
}

static void write_shares(const struct service *service, size_t index)
{
    const struct queue_view *queue = &service->snapshot->queues[index];
    if (queue->vo_count == 0)
        write_share(service, identity_share_id(service->identity, index, NULL), queue->name,
                    &queue->figures);
    for (size_t i = 0; i < queue->vo_count; i++) {
        const struct vo_view *vo = &queue->vos[i];
        const char *id = identity_share_id(service->identity, index, vo->name);
        struct figures share = share_figures(&queue->figures, &vo->figures);
        write_share(service, id, queue->name, &share);
        begin_policy(service, "GLUE2ShareID", id, "GLUE2Entity GLUE2Policy GLUE2MappingPolicy");
        write_rules(service, vo->name);
        ldif_text(service->writer, "GLUE2MappingPolicyShareForeignKey", id);
        end_entry(service->writer);
    }
}

void format_glue2(const struct snapshot *snapshot, struct identity *identity, struct buffer *out)
{
    struct ldif_writer writer = {.out = out};
    struct service service = {
        .writer = &writer,
        .snapshot = snapshot,
        .identity = identity,
        .ce = identity->ce,
        .dn = ldif_child_dn("GLUE2ServiceID", identity->service_id, identity->ce->glue2_base),
        .time = glue2_time(snapshot->time),
    };
    write_service(&service);
    write_endpoint(&service);
    write_access_policy(&service);
    write_manager(&service);
    write_environment(&service);
    if (service.ce->hepspec06)
        write_benchmark(&service);
    for (size_t i = 0; i < snapshot->queue_count; i++)
        write_shares(&service, i);
    free(service.dn);
    ldif_writer_free(&writer);
}
