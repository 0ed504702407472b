# rpmbuild -ba glueq.spec, with `make dist`'s tarball in SOURCES. EL9 needs the CRB repository.
Name:           glueq
Version:        1.0.0
Release:        1%{?dist}
Summary:        GLUE information provider for batch systems
# rpm demands this tag. The project has no licence yet.
License:        Unspecified
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make pkgconf-pkg-config systemd-rpm-macros
BuildRequires:  libxml2-devel openldap-devel jansson-devel libsmartcols-devel zlib-devel
# glueq loads these itself, so rpm does not see them.
Requires:       libxml2 openldap
Requires(pre):  shadow-utils

%description
glueq asks PBS, Slurm, LSF, Grid Engine or HTCondor how its queues are doing,
and publishes the answer for BDII, MonALISA and Prometheus. It also keeps a
history, draws a dashboard and estimates when jobs will start.

%package meter
Summary:        Measures what a batch job uses against what it booked

%description meter
glueq-meter runs a job's command on a worker node, without privileges, and
logs its use of CPU, memory, disks, network and GPUs.

%prep
%autosetup

%build
%configure
%make_build

%install
%make_install
install -Dm644 contrib/glueq.conf %{buildroot}%{_sysconfdir}/glueq.conf
install -Dm644 -t %{buildroot}%{_unitdir} contrib/systemd/glueq.service contrib/systemd/glueq.timer
install -d %{buildroot}%{_sharedstatedir}/glueq

%pre
getent passwd glueq >/dev/null ||
    useradd --system --user-group --home-dir %{_sharedstatedir}/glueq --shell /sbin/nologin glueq

%post
%systemd_post glueq.timer

%preun
%systemd_preun glueq.timer

%files
%config(noreplace) %{_sysconfdir}/glueq.conf
%{_bindir}/glueq
%{_unitdir}/glueq.service
%{_unitdir}/glueq.timer
%{_datadir}/bash-completion/completions/glueq
%{_datadir}/glueq
%{_mandir}/man1/glueq.1*
%{_mandir}/man5/glueq.conf.5*
%doc %{_datadir}/doc/glueq
%dir %attr(0755,glueq,glueq) %{_sharedstatedir}/glueq

%files meter
%{_bindir}/glueq-meter
%{_mandir}/man1/glueq-meter.1*
