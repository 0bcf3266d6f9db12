import { setTimeout as sleep } from 'node:timers/promises'
import {
  type Logger as SlackLogger,
  LogLevel,
  type WebAPICallResult,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebClient,
  type WebClientOptions,
} from '@slack/web-api'
import { type Dispatcher, EnvHttpProxyAgent, fetch, type RequestInit, type Response } from 'undici'
import type { Logger } from '../../server/config/logger.ts'
import type { Config } from '../../server/config/settings.ts'
import { messageOf } from '../../server/protocol/errors.ts'
import { createRates, type Method, type Rates, type Use } from './rates.ts'

const TIMEOUT_MS = 15_000
/** Slack's own failures, some of which follow work that was partly done. */
const UNCLEAR = ['fatal_error', 'internal_error', 'service_unavailable', 'request_timeout']
/** Nothing is wrong with the call itself, and an admin can mend the token. */
const TOKEN_ERRORS = ['invalid_auth', 'not_authed', 'account_inactive', 'token_revoked', 'token_expired']

/** Slack said no, and did nothing. */
export class Declined extends Error {
  constructor(
    method: string,
    readonly code: string,
  ) {
    super(`Slack answered ${method} with ${code}`)
  }
}

/** Slack did nothing, and wants to be asked later. */
export class Limited extends Error {}

/** No answer came, so the call may or may not have taken effect. */
export class Unanswered extends Error {}

export interface Api {
  rates: Rates
  /** For Bolt's own clients. */
  options: WebClientOptions
  dispatcher: Dispatcher
  /** Waits for room in the rate limit, and calls once. Throws `Declined`, `Limited` or `Unanswered`. */
  call<Answer = WebAPICallResult>(method: Method, args?: object, use?: Use): Promise<Answer>
  /** For the addresses that Slack hands out. Any other host is refused, and no redirect is followed. */
  fetch(url: string, init: RequestInit): Promise<Response>
}

/** The libraries' debug lines hold whole messages, and their failures reach us as errors. */
function slackLogger(logger?: Logger): SlackLogger {
  const drop = (): void => {}
  const note = (...words: unknown[]): void => logger?.debug(`slack: ${words.join(' ')}`)
  return {
    debug: drop,
    info: drop,
    warn: note,
    error: note,
    setLevel: drop,
    setName: drop,
    getLevel: () => LogLevel.WARN,
  }
}

export function createApi(config: Config, signal: AbortSignal, logger?: Logger): Api {
  const rates = createRates()
  const dispatcher = new EnvHttpProxyAgent()
  signal.addEventListener('abort', () => void dispatcher.destroy())
  // The client's own retries would double a post whose answer was lost, and its pause after a 429 stops every method.
  const options: WebClientOptions = {
    slackApiUrl: config.SLACK_API_URL,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    timeout: TIMEOUT_MS,
    logger: slackLogger(logger),
    fetch: (url, init) => fetch(url, { ...(init as RequestInit), dispatcher }),
  }
  const client = new WebClient(config.SLACK_BOT_TOKEN, options)

  function explained(method: Method, error: unknown): Error {
    const code = error instanceof WebAPIPlatformError ? error.data.error : undefined
    if (error instanceof WebAPIRateLimitedError || code === 'ratelimited' || code === 'rate_limited') {
      rates.block(method, (error instanceof WebAPIRateLimitedError ? error.retryAfter : 5) * 1_000)
      return new Limited(`Slack limits ${method}`)
    }
    if (code && !UNCLEAR.includes(code)) return new Declined(method, code)
    return new Unanswered(`Slack did not answer ${method} (${messageOf(error)})`)
  }

  return {
    rates,
    options,
    dispatcher,

    async call<Answer>(method: Method, args: object = {}, use?: Use) {
      for (let wait; (wait = rates.delay(method, use)) > 0;) await sleep(wait, undefined, { signal })
      const answered = rates.take(method, use)
      try {
        return (await client.apiCall(method, { ...args })) as Answer
      } catch (error) {
        throw explained(method, error)
      } finally {
        answered()
      }
    },

    async fetch(url, init) {
      const target = URL.parse(url)
      const isSlack = target?.protocol === 'https:' && /(^|\.)slack\.com$/.test(target.hostname)
      if (!isSlack && target?.origin !== new URL(config.SLACK_API_URL).origin)
        throw new Declined(target?.host ?? 'an address', 'not_a_slack_host')
      const bounded = { ...init, dispatcher, redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT_MS) } as const
      return fetch(url, bounded).catch((error: unknown) => {
        throw new Unanswered(`Slack did not answer (${messageOf(error)})`)
      })
    },
  }
}

/** Whether waiting may mend it: the fault is with Slack or the token, not with what was sent. */
export function isPassing(error: unknown): boolean {
  if (error instanceof Declined) return TOKEN_ERRORS.includes(error.code)
  return error instanceof Limited || error instanceof Unanswered
}

export function backoffMs(failures: number): number {
  return Math.min(1_000 * 2 ** failures, 60_000)
}
