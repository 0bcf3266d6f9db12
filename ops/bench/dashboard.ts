// How fast a long session opens and scrolls in Chromium, and how much script the first load takes.
import { loadavg } from 'node:os'
import type { Browser, BrowserContext, Page } from 'playwright-core'
import { launchBrowser } from '../testing/browser.ts'
import { playLongRun } from '../testing/long-run.ts'
import type { DetailedTurn } from '../testing/scripted-model.ts'
import { startTestServer, type TestServer } from '../testing/server.ts'
import { percentile } from './figures/percentile.ts'

const LONG_EVENTS = 5_000
const EVENTS_A_STEP = 20
const FILES = 20
const OPENINGS = 5
const FRAMES = 600
/** 7,200 pixels a second at 60 frames: a hard fling. */
const SCROLL_PX = 120
const TARGETS = { openMs: 1_000, frameMs: 50, scriptBytes: 250_000 }

type Cookies = Awaited<ReturnType<BrowserContext['cookies']>>

/** Gives the time since navigation began at which the outcome, the log's last row, has been painted. */
const WATCH_OPENING = `window.opened = new Promise((resolve) => {
  const look = () => document.querySelector('article[aria-label^="Outcome"]')
    ? setTimeout(() => resolve(performance.now()))
    : requestAnimationFrame(look)
  look()
})`

/** Scrolls up from the end, into rows that have never been drawn, and gives the time between frames. */
const SCROLL = `(async () => {
  const scroller = document.querySelector('section[aria-label="Timeline"]')
  const times = []
  while (times.length <= ${FRAMES} && scroller.scrollTop > 0) {
    await new Promise(requestAnimationFrame)
    times.push(performance.now())
    scroller.scrollTop -= ${SCROLL_PX}
  }
  return times.slice(1).map((time, index) => time - times[index])
})()`

const SCRIPT_BYTES = `performance.getEntriesByType('resource')
  .filter(({ name }) => name.endsWith('.js')).reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0)`

const pathOf = (index: number): string => `src/part${index % FILES}.js`

function sourceOf(version: number): string {
  const lines = Array.from(
    { length: 12 },
    (_, line) => `export const price${line} = (cents) => cents * ${line} // each`,
  )
  return `export const version = ${version}\n${lines.join('\n')}\n`
}

/** A thought and six calls: reads, searches, an edit with its diff, and a command with its output. */
function stepOf(step: number): DetailedTurn {
  const [before, after] = [Math.floor(step / FILES), Math.floor(step / FILES) + 1].map((n) => `version = ${n}\n`)
  return {
    text: `Step ${step}: I will raise the **version** in \`${pathOf(step)}\`, and then check what depends on it.`,
    calls: [
      { name: 'read_file', arguments: { path: pathOf(step) } },
      { name: 'read_file', arguments: { path: pathOf(step + 7), limit: 5 + step } },
      { name: 'search_files', arguments: { pattern: `price${step}` } },
      { name: 'search_files', arguments: { pattern: `version = ${step}` } },
      { name: 'edit_file', arguments: { path: pathOf(step), old_text: before, new_text: after } },
      { name: 'shell_command', arguments: { command: `seq ${step} ${step + 5}` } },
    ],
  }
}

async function makeSession(server: TestServer, events: number): Promise<{ id: string; events: number }> {
  const files = Object.fromEntries(Array.from({ length: FILES }, (_, index) => [pathOf(index), sourceOf(0)]))
  const { id } = await server.addProject(files, { testCommand: 'true', budget: { steps: 1_000, minutes: 60 } })
  const { session } = await playLongRun(
    server,
    id,
    Array.from({ length: events / EVENTS_A_STEP }, (_, step) => stepOf(step)),
  )
  const { lastSeq } = await session.view()
  if (lastSeq < events) throw new Error(`The session has only ${lastSeq} events.`)
  return { id: session.id, events: lastSeq }
}

/** A page with an empty cache. */
async function visit<T>(browser: Browser, cookies: Cookies, url: string, use: (page: Page) => Promise<T>): Promise<T> {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 } })
  try {
    await context.addCookies(cookies)
    const page = await context.newPage()
    await page.addInitScript(WATCH_OPENING)
    await page.goto(url, { waitUntil: 'commit' })
    return await use(page)
  } finally {
    await context.close()
  }
}

const [server, browser] = await Promise.all([startTestServer({ asProcess: true }), launchBrowser()])
try {
  const cookies = await visit(browser, [], server.signInLink!, (page) => page.context().cookies())
  const short = await makeSession(server, 100)
  const long = await makeSession(server, LONG_EVENTS)
  const at = <T>(path: string, use: (page: Page) => Promise<T>): Promise<T> =>
    visit(browser, cookies, server.url + path, use)

  const openings = new Map([short, long].map((session) => [session, [] as number[]]))
  for (let round = 0; round < OPENINGS; round++)
    for (const [{ id }, times] of openings)
      times.push(await at(`/sessions/${id}`, (page) => page.evaluate<number>('opened')))
  const frames = await at(`/sessions/${long.id}`, (page) => page.evaluate<number[]>(`opened.then(() => ${SCROLL})`))
  const scriptBytes = await at('/', async (page) => {
    await page.getByRole('heading', { name: 'Home' }).waitFor()
    return page.evaluate<number>(SCRIPT_BYTES)
  })

  const [shortMs, longMs] = [...openings.values()].map((times) => percentile(times, 0.5)) as [number, number]
  const frameMs = percentile(frames, 0.95)
  const verdict = (value: number, target: number): string => (value < target ? 'met' : 'MISSED')
  for (const [{ events }, times] of openings)
    console.log(
      `Opening ${events} events: median ${percentile(times, 0.5).toFixed(0)} ms (${times.map(Math.round).join(', ')})`,
    )
  console.log(
    `The long one takes ${(longMs / shortMs).toFixed(1)} times as long. Under 1 s: ${verdict(longMs, TARGETS.openMs)}`,
  )
  console.log(
    `Scrolling, ${frames.length} frames: median ${percentile(frames, 0.5).toFixed(1)} ms, p95 ${frameMs.toFixed(1)} ms, ` +
      `worst ${percentile(frames, 1).toFixed(1)} ms. p95 under 50 ms: ${verdict(frameMs, TARGETS.frameMs)}`,
  )
  console.log(
    `First load: ${(scriptBytes / 1_000).toFixed(0)} kB of script. Under 250 kB: ${verdict(scriptBytes, TARGETS.scriptBytes)}`,
  )
  console.log(`Load average ${loadavg()[0]!.toFixed(1)}`)
} finally {
  await Promise.all([browser.close(), server.close()])
}
