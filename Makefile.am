# Each directory's Makemodule.am adds to the lists that are opened here.

WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wundef -Wvla $(WERROR)
AM_CPPFLAGS = -include config.h -I$(srcdir)/src -I$(srcdir) $(LIBRARIES_CFLAGS) $(LIBXML2_CFLAGS)
AM_CFLAGS = -std=c11 $(WARNINGS)
ARFLAGS = cr

bin_PROGRAMS = glueq
check_PROGRAMS = tests/unit/run
EXTRA_PROGRAMS =
dist_man_MANS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = README.md bootstrap contrib docs schema tests/cli tests/data tests/live \
	tests/conftest.py tests/support

# libbase.a needs libc alone, so that the meter can link it.
noinst_LIBRARIES = libbase.a libglueq.a
libbase_a_SOURCES =
libglueq_a_SOURCES =
GLUEQ_LIBS = libglueq.a libbase.a $(LIBRARIES_LIBS) -lm

glueq_SOURCES =
glueq_LDADD = $(GLUEQ_LIBS)

tests_unit_run_SOURCES = tests/unit/main.c tests/unit/unit.h
tests_unit_run_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -DTEST_DATA='"$(abs_srcdir)/tests/data"'
tests_unit_run_CFLAGS = -std=c11 -Wall -Wextra $(WERROR)
tests_unit_run_LDADD = $(GLUEQ_LIBS) $(CHECK_LIBS) $(LIBXML2_LIBS)

include src/base/Makemodule.am
include src/apmon/Makemodule.am
include src/model/Makemodule.am
include src/config/Makemodule.am
include src/runner/Makemodule.am
include backends/Makemodule.am
include src/capacity/Makemodule.am
include src/aggregate/Makemodule.am
include src/estimate/Makemodule.am
include src/estimate/features/Makemodule.am
include src/estimate/learn/Makemodule.am
include src/estimate/backtest/Makemodule.am
include src/plan/Makemodule.am
include src/state/Makemodule.am
include src/chart/Makemodule.am
include src/history/Makemodule.am
include src/format/Makemodule.am
include src/ldif/Makemodule.am
include src/report/Makemodule.am
include src/pipeline/Makemodule.am
include src/cli/Makemodule.am
include src/cli/check/Makemodule.am
include src/advice/Makemodule.am
include src/meter/Makemodule.am
include contrib/Makemodule.am
include tests/bench/Makemodule.am
include tests/fuzz/Makemodule.am

PYTEST = GLUEQ_BUILD='$(abs_builddir)' PYTHONDONTWRITEBYTECODE=1 \
	$(PYTHON) -m pytest -q -p no:cacheprovider $(PYTEST_FLAGS)

check-local: $(check_PROGRAMS)
	tests/unit/run
	$(PYTEST) $(srcdir)/tests/cli

check-live: all
	$(PYTEST) $(srcdir)/tests/live

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -r {} +

.PHONY: check-live
