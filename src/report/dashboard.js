// The dashboard's script. The page is whole without it, but for the history of single queues.
// It stands in a CDATA section of a script element, so it must spell the end of neither.
'use strict';

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = id => document.getElementById(id);

function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
}

// Numbers as text, and back.

const UNITS = {d: 86400, h: 3600, m: 60, s: 1};
const SIZES = {B: 2 ** -20, MiB: 1, GiB: 1024, TiB: 1024 ** 2, PiB: 1024 ** 3};

const countText = count => count.toLocaleString('en', {maximumFractionDigits: 1});

// In the two largest units.
function durationText(seconds) {
    let left = Math.round(seconds);
    const parts = Object.entries(UNITS).map(([unit, size]) => {
        const count = Math.floor(left / size);
        left %= size;
        return count ? count + unit : '';
    });
    const first = parts.findIndex(Boolean);
    return first < 0 ? '0s' : parts.slice(first, first + 2).join(' ').trim();
}

// Reads "1,200 of 4,000", "2d 4h", "1.5 TiB" or "no limit". Anything else is NaN.
function numberIn(text) {
    if (text === 'no limit')
        return Infinity;
    const parts = [...text.split(' of ')[0].replaceAll(',', '').matchAll(/([\d.]+) ?(\w*)/g)];
    const amounts = parts.map(([, count, unit]) => count * (UNITS[unit] ?? SIZES[unit] ?? 1));
    return amounts.length ? amounts.reduce((sum, amount) => sum + amount) : NaN;
}

// An empty value is an unknown one.
const valuesIn = list => list.split(',').map(parseFloat);

// The reader's choices stand in the address, so that they outlast a reload and can be sent on.

const choices = new URLSearchParams(location.hash.slice(1));

function choose(name, value) {
    if (value === '')
        choices.delete(name);
    else
        choices.set(name, value);
    history.replaceState(history.state, '', '#' + choices);
}

// Restores a text field or a list, and calls `apply` with its value, now and at each change.
function keepValue(control, apply) {
    control.hidden = false;
    control.value = choices.get(control.id) ?? '';
    if (control.selectedIndex < 0)
        control.value = ''; // the queue is gone
    apply(control.value);
    for (const type of ['input', 'change']) {
        control.addEventListener(type, () => {
            choose(control.id, control.value);
            apply(control.value);
        });
    }
}

function keepSwitch(input) {
    const name = input.name || input.id, on = input.name ? input.id : 'yes';
    if (choices.has(name))
        input.checked = choices.get(name) === on;
    input.addEventListener('change', () => choose(name, input.checked ? on : 'no'));
}

// Tables. What is sorted and filtered is a tbody: a queue with its VOs, or a group of nodes.

const collator = new Intl.Collator('en', {numeric: true});

// Unknown figures come last in either direction.
function sortRows(rows, cellOf, isText, sign) {
    const keyOf = row => (isText ? String : numberIn)(cellOf(row)?.textContent ?? '');
    const compare = isText ? (a, b) => sign * collator.compare(a, b)
                           : (a, b) => isNaN(a) - isNaN(b) || sign * (a - b) || 0;
    return rows.map(row => [keyOf(row), row]).sort(([a], [b]) => compare(a, b)).map(([, row]) => row);
}

// The choice is the column's number from 1, negative for a descending order.
function makeSortable(section) {
    const table = section.querySelector('table'), name = 'sort-' + section.id;
    const headings = all('thead th', table), bodies = [...table.tBodies];
    const vos = bodies.map(body => all('.vo:not(.rest)', body));

    function sort(order) {
        const column = Math.abs(order) - 1, sign = Math.sign(order);
        if (!headings[column])
            return;
        const isText = headings[column].matches('.text');
        headings.forEach(heading => heading.removeAttribute('aria-sort'));
        headings[column].setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
        table.append(...sortRows(bodies, body => body.rows[0].cells[column], isText, sign));
        bodies.forEach((body, i) =>
            body.rows[0].after(...sortRows(vos[i], row => row.cells[column], isText, sign)));
    }

    headings.forEach((heading, column) => {
        const first = heading.matches('.text') ? column + 1 : -column - 1;
        const onclick = () => {
            choose(name, Number(choices.get(name)) === first ? -first : first);
            sort(Number(choices.get(name)));
        };
        heading.append(element('button', {id: `${name}-${column}`, onclick}, ...heading.childNodes));
    });
    sort(Number(choices.get(name)));
}

// "wn[01-03,07],gpu1" gives "wn01 wn02 wn03 wn07 gpu1".
function unfold(names) {
    return names.replace(/([^,[]*)\[([\d,-]+)\]([^,]*)/g, (whole, prefix, ranges, suffix) =>
        ranges.split(',').flatMap(range => {
            const [first, last = first] = range.split('-');
            // The bound is for a node whose own name looks like a range.
            return Array.from({length: Math.min(last - first + 1, 1e5)}, (unused, i) =>
                prefix + String(Number(first) + i).padStart(first.length, '0') + suffix);
        }).join(' '));
}

// A row stays if its words hold each that was typed. A VO's row has its queue's words too.
function makeFilterable(section) {
    const bodies = all('tbody', section), note = section.querySelector('.no-match');
    const columns = all('thead .text', section).map(heading => heading.cellIndex);
    const wordsOf = row => columns.map(column => row.cells[column])
        .map(cell => cell.textContent + ' ' + (cell.matches('.names') ? unfold(cell.textContent) : ''))
        .join(' ').toLowerCase();

    keepValue(section.querySelector('[type=search]'), value => {
        const typed = value.toLowerCase().split(/\s+/).filter(Boolean);
        const holdsAll = words => typed.every(word => words.includes(word));
        for (const body of bodies) {
            const [first, ...vos] = body.rows;
            const own = typed.length ? wordsOf(first) : '', whole = holdsAll(own);
            for (const vo of vos) {
                vo.hidden = !whole && (vo.matches('.rest') || !holdsAll(`${own} ${wordsOf(vo)}`));
                vo.classList.toggle('found', !whole && !vo.hidden);
            }
            body.hidden = !whole && vos.every(vo => vo.hidden);
        }
        note.hidden = bodies.some(body => !body.hidden);
    });
}

// A queue's history. Each chart is a copy of one of the cluster's, which has the time axis and the
// gaps. A series is its figure, label, shape and colour; see chart.h.

const QUEUE_CHARTS = [
    {title: 'Cores in use', series: [['RunningCores', 'Running', 'area', 0], ['TotalCPUs', 'CPUs up', 'line', 7]]},
    {title: 'Jobs', series: [['RunningJobs', 'Running', 'area', 0], ['WaitingJobs', 'Waiting', 'area', 1]]},
    {title: 'Waits', inSeconds: true,
     series: [['EstimatedResponseTime', 'Predicted', 'line', 1], ['RecentWait', 'Observed', 'line', 0]]},
    {title: 'GPUs in use', optional: true, series: [['RunningGPUs', 'Running', 'area', 2]]},
];

// Round values from 0 to at least `high`, with their labels.
function ticksUpTo(high, inSeconds) {
    const scales = Object.entries(inSeconds ? UNITS : {M: 1e6, k: 1e3, '': 1});
    const [suffix, size] = scales.find(([, size]) => high >= 3 * size) ?? scales.at(-1);
    const least = Math.max(high / size / 5, 1), power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find(lead => lead * power >= least);
    return Array.from({length: Math.max(Math.ceil(high / size / step), 1) + 1},
                      (unused, i) => ({value: i * step * size, label: i ? i * step + suffix : '0'}));
}

// Through the middle of each window and out to the ends of each known stretch. `bases` closes an area.
function outline(levels, bases, x, y) {
    const trace = (values, first, last) => [
        [first, values[first]],
        ...values.slice(first, last + 1).map((value, i) => [first + i + 0.5, value]),
        [last + 1, values[last]],
    ].map(([window, value]) => `${x(window)},${y(value)}`);
    let path = '';
    for (let last = 0, first = 0; last < levels.length; last++) {
        if (isNaN(levels[last]))
            first = last + 1;
        else if (isNaN(levels[last + 1]))
            path += 'M' + trace(levels, first, last).join(' ') +
                    (bases ? ` ${trace(bases, first, last).reverse().join(' ')}Z` : '');
    }
    return path;
}

// Only numbers and the constants above go into markup.
function drawQueueChart(card, chart, lists) {
    const drawing = card.querySelector('svg[viewBox]'), {width, height} = drawing.viewBox.baseVal;
    const count = Number(card.querySelector('figure').dataset.count);
    let stack = Array(count).fill(0);
    const series = chart.series.filter(([figure]) => lists.has(figure)).map(([figure, label, shape, colour]) => {
        const list = lists.get(figure), bases = shape === 'area' ? stack : null;
        const levels = valuesIn(list).map((value, i) => value + (bases ? bases[i] : 0));
        if (bases)
            stack = levels.map((level, i) => level || bases[i]);
        return {label, list, levels, bases, classes: `chart-${shape} chart-c${colour}`};
    });
    const ticks = ticksUpTo(Math.max(0, ...series.flatMap(one => one.levels).filter(isFinite)), chart.inSeconds);
    const x = window => (window * width / count).toFixed(1);
    const y = value => (height * (1 - value / ticks.at(-1).value)).toFixed(1);

    all('path, li[data-values]:not(.chart-gaps)', card).forEach(old => old.remove());
    drawing.insertAdjacentHTML('beforeend', [
        ...ticks.map(({value}) => `<path class="chart-${value ? 'grid' : 'axis'}" d="M0,${y(value)}H${width}"/>`),
        ...series.map(one => `<path class="${one.classes}" d="${outline(one.levels, one.bases, x, y)}"/>`),
    ].join(''));
    card.querySelector('g[text-anchor=end]').innerHTML =
        ticks.map(({value, label}) => `<text x="-8" y="${Number(y(value)) + 4}">${label}</text>`).join('');
    card.querySelector('ul').prepend(...series.map(one => {
        const key = one.bases ? 'rect width="18" height="12" rx="2"' : 'path d="M0,6H18"';
        const item = element('li', {innerHTML: `<svg width="18" height="12"><${key} class="${one.classes}"/></svg>`},
                             one.label);
        item.dataset.values = one.list;
        item.toggleAttribute('data-seconds', Boolean(chart.inSeconds));
        return item;
    }));
    if (series.length === 0)
        card.querySelector('.chart-note').textContent = 'no data';
}

function showQueue(list) {
    hideValues();
    all('.queue-chart').forEach(old => old.remove());
    byId('history').classList.toggle('of-queue', list.value !== '');
    for (const span of list.value ? all('[name=span]') : []) {
        const cards = document.querySelector(`#history > .${span.id}`);
        const lists = new URLSearchParams(list.selectedOptions[0].dataset[span.id]);
        for (const chart of QUEUE_CHARTS.filter(chart => !chart.optional || lists.has(chart.series[0][0]))) {
            const card = cards.appendChild(cards.firstElementChild.cloneNode(true));
            const title = `${chart.title}: ${list.value}`;
            card.classList.add('queue-chart');
            card.querySelector('.chart-title').textContent = title;
            card.querySelector('[role=img]').setAttribute('aria-label', title);
            drawQueueChart(card, chart, lists);
        }
    }
}

function offerQueues(list) {
    keepValue(list, () => showQueue(list));
    for (const cell of all('.queue > th')) {
        const onclick = () => {
            list.value = cell.textContent;
            list.dispatchEvent(new Event('change'));
            byId('history').scrollIntoView();
            list.focus();
        };
        cell.append(element('button', {title: 'Show its history', onclick}, ...cell.childNodes));
    }
}

// The values under the pointer, a finger or the arrow keys.

const cursor = element('div', {id: 'cursor'}), readout = element('div', {id: 'readout'});
readout.setAttribute('role', 'status');
let shownWindow = NaN;

function hideValues() {
    cursor.remove();
    readout.remove();
}

// `pick` gets the number of windows and the drawing's box, and gives a window.
function showValues(frame, pick) {
    const figure = frame.parentElement, {start, step, count} = figure.dataset;
    const box = frame.firstElementChild.getBoundingClientRect();
    shownWindow = Math.min(Math.max(pick(Number(count), box), 0), count - 1);

    const time = window => new Date(1000 * (Number(start) + window * step)).toUTCString();
    const rows = all('[data-values]', figure).flatMap(item => {
        const value = valuesIn(item.dataset.values)[shownWindow];
        const text = isNaN(value) ? '–' : (item.matches('[data-seconds]') ? durationText : countText)(value);
        return item.matches('.chart-gaps') && !value ? [] : element('div', {},
            element('dt', {}, item.textContent), element('dd', {}, text));
    });
    readout.replaceChildren(
        element('b', {}, `${time(shownWindow).slice(0, 11)} ${time(shownWindow).slice(17, 22)}–` +
                         `${time(shownWindow + 1).slice(17, 22)} UTC`),
        element('dl', {className: 'rows'}, ...rows));
    const share = (shownWindow + 0.5) / count;
    cursor.style.left = `${box.left - frame.getBoundingClientRect().left + share * box.width}px`;
    readout.style.cssText = share < 0.5 ? 'right: 0' : 'left: 0';
    if (readout.parentElement !== frame)
        frame.append(cursor, readout);
}

function offerValues(section) {
    const on = (type, handle) => section.addEventListener(type, event => {
        const frame = event.target.closest('.chart-frame');
        if (frame)
            handle(frame, event);
    });
    all('.chart-frame', section).forEach(frame => frame.tabIndex = 0);
    for (const type of ['pointerdown', 'pointermove'])
        on(type, (frame, {clientX}) =>
            showValues(frame, (count, box) => Math.floor(count * (clientX - box.left) / box.width)));
    // A finger leaves when it is lifted, and only then uncovers the chart.
    on('pointerout', (frame, event) =>
        event.pointerType === 'mouse' && !frame.contains(event.relatedTarget) && hideValues());
    on('focusin', frame => frame.contains(readout) || showValues(frame, count => count - 1));
    on('focusout', frame => frame.contains(readout) && hideValues());
    on('keydown', (frame, event) => {
        const move = {ArrowLeft: -1, ArrowRight: 1, PageUp: -12, PageDown: 12, Home: -Infinity, End: Infinity}[event.key];
        if (move) {
            event.preventDefault();
            showValues(frame, () => shownWindow + move);
        } else if (event.key === 'Escape') {
            hideValues();
        }
    });
}

// Age and reload. Only the reader's clock can tell that nothing has replaced the page.

const RETRY_S = 20; // between looks for a page that is due
const IDLE_S = 10;  // a reader who is at work is interrupted only if the page turns out of date
const uptime = () => performance.now() / 1000;
let lastTry = 0, lastUse = -Infinity, wasFresh = false;

// A reload that fails would leave the browser's error page, and never be tried again.
async function reload() {
    lastTry = uptime();
    if (location.protocol.startsWith('http')) {
        const answer = await fetch(location.href, {method: 'HEAD', cache: 'no-store'}).catch(() => null);
        if (!(answer?.ok || answer?.status === 405) || answer.headers.get('Content-Length') === '0')
            return;
    }
    history.replaceState({
        focus: document.activeElement.id,
        scrolls: all('.table').map(table => table.scrollTop),
    }, '');
    location.reload();
}

function watchAge() {
    const {time, interval, limit} = byId('age').dataset, age = Date.now() / 1000 - time;
    const stale = Math.abs(age) > limit;
    const [unit, size] = Object.entries({day: 86400, hour: 3600, minute: 60})
        .find(([, size]) => age >= size) ?? ['second', 1];
    byId('age').textContent =
        age < 0 ? '' : ', ' + new Intl.RelativeTimeFormat('en').format(-Math.floor(age / size), unit);
    document.body.classList.toggle('stale', stale);
    byId('stale').hidden = !stale;

    const due = stale || age > Number(interval) + 5 || uptime() > Number(interval) + RETRY_S;
    const idle = uptime() - lastUse > IDLE_S;
    if (due && uptime() - lastTry > RETRY_S && (idle || (stale && wasFresh)))
        reload();
    wasFresh = !stale;
}

all('section > input').forEach(keepSwitch);
for (const section of all('section').filter(section => section.querySelector('table'))) {
    makeSortable(section);
    makeFilterable(section);
}
offerValues(byId('history'));
if (byId('queue'))
    offerQueues(byId('queue'));
all('.table').forEach((table, i) => table.scrollTop = history.state?.scrolls[i] ?? 0);
byId(history.state?.focus)?.focus({preventScroll: true});
for (const type of ['pointerdown', 'pointermove', 'keydown', 'wheel'])
    addEventListener(type, () => lastUse = uptime(), {passive: true});
watchAge();
setInterval(watchAge, 1000);
