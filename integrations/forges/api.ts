import type { Response } from 'undici'
import { z } from 'zod'
import { type ForgeSite, RateLimited } from '../../server/projects/forge.ts'
import { readBody } from '../../server/tools/web/fetching.ts'

const TIMEOUT_MS = 30_000
const MAX_ANSWER_BYTES = 16 * 2 ** 20
const MAX_LOG_BYTES = 2 * 2 ** 20
const MAX_PAGES = 40
const DEFAULT_PAUSE_MS = 60_000
const MAX_PAUSE_MS = 3_600_000

class ForgeError extends Error {
  readonly status: number

  constructor(message: string, status: number) {
    super(message)
    this.status = status
  }
}

/** For what a token or an older forge may not offer. */
export function unlessStatus<T>(statuses: number[], fallback: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof ForgeError && statuses.includes(error.status)) return fallback
    throw error
  }
}

/** A forge's REST API. Paths are relative to its root. */
export interface Api {
  call<T>(route: string, answer: z.ZodType<T>, body?: object): Promise<T>
  /** Every page of a list. `page` reads the items out of one answer. */
  list<T>(path: string, page: z.ZodType<T[]>): Promise<T[]>
  /** The end of a text, which is where a log says what went wrong. */
  tail(path: string): Promise<string>
}

const NEXT_MOVES: Record<number, string> = {
  401: "Replace the project's token.",
  403: 'Give the project a token with more rights.',
  404: "Check the project's forge, and that its token may see the repository.",
}

/** When requests may go on, if this answer says that there were too many. */
function limitedUntil({ status, headers }: Response): Date | undefined {
  const after = headers.get('retry-after')
  if (status !== 429 && !(status === 403 && (after || headers.get('x-ratelimit-remaining') === '0'))) return undefined
  const reset = Number(headers.get('x-ratelimit-reset') ?? headers.get('ratelimit-reset')) * 1_000 - Date.now()
  const pause = [Number(after) * 1_000, reset].find((ms) => ms > 0) ?? DEFAULT_PAUSE_MS
  return new Date(Date.now() + Math.min(pause, MAX_PAUSE_MS))
}

function parsed(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString())
  } catch {
    return undefined
  }
}

const Complaint = z.object({
  message: z.unknown().optional(),
  error: z.unknown().optional(),
  errors: z.unknown().optional(),
})

function complaintOf(bytes: Buffer): string {
  const parts = Object.values(Complaint.safeParse(parsed(bytes)).data ?? {}).flat()
  const words = parts.filter(Boolean).map((part) => (typeof part === 'string' ? part : JSON.stringify(part)))
  return words.length > 0 ? ` (${words.join('; ').slice(0, 300)})` : ''
}

export function createApi(name: string, site: ForgeSite, root: string, headers: Record<string, string>): Api {
  async function send(method: string, path: string, body?: object): Promise<Response> {
    const response = await site
      .fetch(root + path, {
        method,
        headers: {
          'user-agent': 'Threadsmith',
          accept: 'application/json',
          ...(body && { 'content-type': 'application/json' }),
          ...headers,
        },
        body: body && JSON.stringify(body),
        // A redirect would turn a POST into a GET, whose answer could pass for success.
        redirect: body ? 'error' : 'follow',
        signal: AbortSignal.timeout(TIMEOUT_MS),
      })
      .catch((error: Error) => {
        throw error.name === 'TimeoutError' ? new Error(`${name} did not answer in time. Try again.`) : error
      })
    if (response.ok) return response
    const said = complaintOf((await readBody(response, 100_000)).bytes).replaceAll(site.token, '[redacted]')
    const until = limitedUntil(response)
    if (until) throw new RateLimited(`${name} limits requests just now. Try again after ${until.toISOString()}.`, until)
    const { status } = response
    const nextMove = NEXT_MOVES[status] ?? (status >= 500 ? 'Try again later.' : 'Put that right, and try again.')
    throw new ForgeError(`${name} answered ${status}${said}. ${nextMove}`, status)
  }

  async function read<T>(response: Response, answer: z.ZodType<T>): Promise<T> {
    const result = answer.safeParse(parsed((await readBody(response, MAX_ANSWER_BYTES)).bytes))
    if (result.success) return result.data
    throw new Error(`${new URL(root).host} did not answer as ${name} does. Check the project's forge.`)
  }

  return {
    async call(route, answer, body) {
      const [method, path] = route.split(' ') as [string, string]
      return read(await send(method, path, body), answer)
    },

    async list<T>(path: string, page: z.ZodType<T[]>) {
      const items: T[] = []
      // Pages are asked for by number: the address in a `Link` header could lead the token elsewhere.
      for (let number = 1; number <= MAX_PAGES; number++) {
        const response = await send('GET', `${path}${path.includes('?') ? '&' : '?'}page=${number}`)
        const batch = await read(response, page)
        items.push(...batch)
        const linked = /rel="next"/.test(response.headers.get('link') ?? '') || response.headers.get('x-next-page')
        if (batch.length === 0 || !(linked || Number(response.headers.get('x-total-count')) > items.length)) break
      }
      return items
    },

    async tail(path) {
      const chunks: Uint8Array[] = []
      let size = 0
      for await (const chunk of ((await send('GET', path)).body ?? []) as AsyncIterable<Uint8Array>) {
        chunks.push(chunk)
        size += chunk.length
        while (size - chunks[0]!.length >= MAX_LOG_BYTES) size -= chunks.shift()!.length
      }
      // Runners put the time before each line, which hides a test runner's own format.
      return Buffer.concat(chunks)
        .toString()
        .replace(/^\uFEFF?\d{4}-\d\d-\d\dT[\d:.]+Z (\d\d[OE][ +])?/gm, '')
    },
  }
}

export const Text = z
  .string()
  .nullish()
  .transform((text) => text ?? '')

/** A pull request as GitHub and Gitea both give it. */
export const PullRequest = z
  .object({
    number: z.number(),
    html_url: z.url({ protocol: /^https?$/ }),
    state: z.string(),
    body: Text,
    merged_at: z.string().nullish(),
  })
  .transform(({ number, html_url, state, body, merged_at }) => ({
    number,
    url: html_url,
    state: merged_at ? ('merged' as const) : state === 'open' ? ('open' as const) : ('closed' as const),
    body,
  }))

export function repositoryPath({ path }: ForgeSite): string {
  return `/repos/${path.split('/').map(encodeURIComponent).join('/')}`
}
