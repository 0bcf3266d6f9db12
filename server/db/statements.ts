// PGlite parses and plans every statement anew, and enters Postgres six times to do it. For the short statements that
// a busy server repeats, that is most of their time. Here they stay prepared, and run in one entry.
import { parse, type PGlite, protocol, type QueryOptions, type Results, type Transaction } from '@electric-sql/pglite'
import { LRUCache } from 'lru-cache'

const MAX_STATEMENTS = 100
/** A longer text holds a batch of values, and will hardly come again. */
const MAX_TEXT_CHARS = 8_000
/** A plan that suited a small table must not outlive it, and the tables are analysed only twice an hour. */
const PLAN_MS = 20_000

type Query = Transaction['query']

interface Statement {
  name: string
  /** The types of its parameters. */
  types: number[]
}

/** Changes how this client's `query` works, in transactions too, and nothing of what it answers. */
export function keepStatements(client: PGlite): void {
  const { serialize } = protocol
  const closing: Uint8Array[] = []
  const statements = new LRUCache<string, Statement>({
    max: MAX_STATEMENTS,
    ttl: PLAN_MS,
    dispose: ({ name }) => void closing.push(serialize.close({ type: 'S', name })),
  })
  let prepared = 0

  async function send(...messages: Uint8Array[]): ReturnType<PGlite['execProtocolStream']> {
    return client.execProtocolStream(Buffer.concat([...messages, serialize.sync()]), { syncToFs: false })
  }

  async function prepare(text: string): Promise<Statement> {
    const name = `s${++prepared}`
    const describing = [serialize.parse({ name, text }), serialize.describe({ type: 'S', name })]
    const statement = {
      name,
      types: parse.parseDescribeStatementResults(await send(...closing.splice(0), ...describing)),
    }
    statements.set(text, statement)
    return statement
  }

  async function run<T>(text: string, params: unknown[], options?: QueryOptions): Promise<Results<T>> {
    const { name, types } = statements.get(text) ?? (await prepare(text))
    const values = params.map((param, index) => {
      if (param === null || param === undefined) return null
      return client.serializers[types[index]!]?.(param) ?? (param as object).toString()
    })
    const running = [
      serialize.bind({ statement: name, values }),
      serialize.describe({ type: 'P' }),
      serialize.execute(),
    ]
    return parse.parseResults(await send(...running), client.parsers, options)[0] as Results<T>
  }

  const choose =
    (plain: Query, inTurn: <T>(work: () => Promise<T>) => Promise<T>): Query =>
    (text, params = [], options) =>
      params.length === 0 ||
      text.length > MAX_TEXT_CHARS ||
      options?.blob ||
      options?.serializers ||
      options?.paramTypes ||
      client.closed
        ? plain(text, params, options)
        : inTurn(() => client.runExclusive(() => run(text, params, options)))

  const transaction = client.transaction.bind(client)
  client.query = choose(client.query.bind(client), (work) =>
    client._runExclusiveTransaction(() => work().finally(() => client.syncToFs())),
  )
  client.transaction = (work) =>
    transaction((tx) => {
      const plain = tx.query
      const kept = choose(plain, (query) => query())
      tx.query = (...args) => (tx.closed ? plain(...args) : kept(...args))
      return work(tx)
    })
}
