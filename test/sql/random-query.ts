// Random queries of every supported kind, whose answers do not depend on the order of rows.

import { Random } from "#src/base/random";

/** By type: integer, text, decimal. */
const TABLES = {
  a: { id: "i", g: "i", x: "i", s: "t", d: "d" },
  b: { id: "i", g: "i", y: "i", s: "t" },
  c: { g: "i", x: "i", s: "t", d: "d" },
  e: { k: "i", v: "i" },
};

const seconds = (count) => `interval '${count} seconds'`;
const binned = (size) => `date_bin(${seconds(size)}, at, timestamptz 'epoch')`;

/** What Postgres reads in place of each window function. */
export function forPostgres(text) {
  const hop = (table, slide, size) =>
    `(select *, window_start + ${seconds(size)} as window_end from (select ${table}.*, ${binned(slide)} - step * ${seconds(slide)} as window_start ` +
    `from ${table}, generate_series(0, ${Math.ceil(size / slide)}) step) w where at < window_start + ${seconds(size)})`;
  const session = (table, gap, key) =>
    `(select *, min(at) over s as window_start, max(at) over s + ${seconds(gap)} as window_end from ` +
    `(select *, count(*) filter (where starts) over (partition by ${key} order by at) as number from ` +
    `(select *, at - lag(at) over (partition by ${key} order by at) > ${seconds(gap)} as starts from ${table}) w) w ` +
    `window s as (partition by ${key}, number))`;
  return text
    .replace(/tumble\((\w+), at, interval '(\d+) seconds'\)/g, (_, table, size) => hop(table, +size, +size))
    .replace(
      /hop\((\w+), at, interval '(\d+) seconds', interval '(\d+) seconds'\)/g,
      (_, table, slide, size) => hop(table, +slide, +size),
    )
    .replace(/session\((\w+), at, interval '(\d+) seconds', (\w+)\)/g, (_, table, gap, key) =>
      session(table, gap, key),
    );
}

class Generator {
  names = 0;
  views = [];

  constructor(seed) {
    this.random = new Random(seed);
  }

  int = (below) => this.random.between(0, below - 1);
  pick = (items) => this.random.pick(items);
  chance = (percent) => this.int(100) < percent;
  some = (most, make) => Array.from({ length: 1 + this.int(most) }, (_, at) => make(at));
  type = () => this.pick(["i", "i", "i", "t", "d"]);
  oneOf = (...makers) => this.pick(makers)();

  constant(type) {
    if (this.chance(4)) return `null::${{ i: "integer", t: "text", d: "numeric" }[type]}`;
    return type === "t"
      ? `'${this.pick(["p", "q", "r"])}'::text`
      : `(${this.int(5)}${type === "d" ? ".5" : " + 0"})`;
  }

  column(columns, type) {
    const fitting = columns.filter((column) => column.type === type);
    return fitting.length > 0 ? this.pick(fitting).sql : this.constant(type);
  }

  /** `depth` is how deep subqueries may go. */
  value(columns, type, depth = 0) {
    const plain = () => this.column(columns, type);
    if (depth > 0 && this.chance(12)) return this.scalar(columns, type, depth - 1);
    if (this.chance(72)) return plain();
    return this.oneOf(
      () => `coalesce(${plain()}, ${this.constant(type)})`,
      () => `case when ${this.condition(columns, depth)} then ${plain()} else ${this.constant(type)} end`,
      () =>
        type === "t"
          ? `upper(${plain()})`
          : `(${plain()} ${this.pick(["+", "-"])} ${this.column(columns, "i")})`,
      () => (type === "i" ? `(${plain()} % 3)` : `nullif(${plain()}, ${plain()})`),
    );
  }

  comparison(left, right) {
    const type = this.type();
    return `${this.value(left, type)} ${this.pick(["<", "<=", ">", "<>", "=", "is distinct from"])} ${this.value(right, type)}`;
  }

  equality(left, right) {
    const type = this.pick(["i", "i", "i", this.type()]);
    const other = type === "d" && this.chance(30) ? "i" : type;
    return `${this.value(left, type)} ${this.chance(90) ? "=" : "is not distinct from"} ${this.value(right, other)}`;
  }

  link(left, right) {
    const parts = this.chance(85) ? [this.equality(left, right)] : [];
    if (this.chance(15)) parts.push(this.equality(left, right));
    if (parts.length === 0 || this.chance(25)) parts.push(this.comparison(left, right));
    if (this.chance(15)) parts.push(this.condition(this.pick([left, right])));
    return parts.map((part) => `(${part})`).join(this.chance(92) ? " and " : " or ");
  }

  condition(columns, depth = 0) {
    if (depth > 0 && this.chance(45)) return this.test(columns, depth - 1);
    const type = this.type();
    return this.oneOf(
      () => `${this.column(columns, type)} ${this.pick(["<", ">", "<>", ">="])} ${this.constant(type)}`,
      () => `${this.column(columns, type)} is ${this.pick(["", "not ", "not "])}null`,
      () => `${this.column(columns, "i")} ${this.pick(["", "not "])}in (0, 2, 3)`,
      () => `(${this.comparison(columns, columns)})`,
      () =>
        `(${this.condition(columns, depth)} ${this.pick(["and", "or", "or"])} not ${this.condition(columns)})`,
    );
  }

  test(outer, depth) {
    const not = this.pick(["", "not "]);
    const types = this.chance(85) ? [this.type()] : [this.type(), this.type()];
    const tested = `(${types.map((type) => this.value(outer, type)).join(", ")})`;
    const query = () => this.query(types, depth, this.chance(50) ? outer : []);
    if (this.chance(40)) return `${not}exists (${this.query(types, depth, outer)})`;
    if (types.length > 1 || this.chance(75)) return `(${tested} ${not}in (${query()}))`;
    return `(${tested} ${this.pick(["<", ">=", "=", "<>"])} ${this.pick(["any", "all"])} (${query()}))`;
  }

  scalar(columns, type, depth) {
    const outer = this.chance(70) ? columns : [];
    if (this.chance(30)) return `(select * from (${this.query([type], depth, outer)}) q order by 1 limit 1)`;
    const from = this.from(depth, outer);
    const having = this.chance(15) ? " having count(*) > 1" : "";
    return `(select ${this.aggregate(from.columns, type)} from ${from.sql}${this.where(from.columns, depth, outer)}${having})`;
  }

  aggregate(columns, type) {
    // With no column of its own, an aggregate would belong to the enclosing query.
    const value = (of) => this.value(columns, of);
    const distinct = this.chance(25) ? "distinct " : "";
    const filter = this.chance(20) ? ` filter (where ${this.condition(columns)})` : "";
    const extreme = () => `${this.pick(["min", "max"])}(${value(type)})${filter}`;
    if (type === "t") {
      const text = value("t");
      return this.oneOf(extreme, () => `string_agg(${distinct}${text}, '-' order by ${text} desc)${filter}`);
    }
    if (type === "d")
      return this.oneOf(
        extreme,
        () => `sum(${distinct}${value("d")})${filter}`,
        () => `round(avg(${distinct}${value("i")})${filter}, 2)`,
      );
    return this.oneOf(
      extreme,
      () => `count(*)${filter}`,
      () => `count(${distinct}${value(this.type())})${filter}`,
      () => `(sum(${distinct}${value("i")})${filter})::integer`,
      () => `(${this.pick(["bool_and", "bool_or"])}(${this.condition(columns)})${filter})::integer`,
    );
  }

  aliased(sql, types) {
    const alias = `t${++this.names}`;
    const columns = Object.entries(types).map(([name, type]) => ({ sql: `${alias}.${name}`, type }));
    return { sql: `${sql} ${alias}`, columns, alias };
  }

  derived(make) {
    const types = ["i", ...this.some(2, this.type)];
    return this.aliased(`(${make(types)})`, Object.fromEntries(types.map((type, at) => [`c${at}`, type])));
  }

  windowed(table = this.pick(["e", "e", "e", "u"])) {
    const sql = this.oneOf(
      () => `tumble(${table}, at, ${seconds(this.pick([3, 10]))})`,
      () => `hop(${table}, at, ${seconds(this.pick([2, 5]))}, ${seconds(this.pick([4, 10]))})`,
      () => `session(${table}, at, ${seconds(this.pick([2, 4]))}, k)`,
    );
    return this.aliased(sql, { ...TABLES.e, window_start: "w", window_end: "w" });
  }

  item(depth, outer) {
    if (this.views.length > 0 && this.chance(30)) return this.aliased(...this.pick(this.views));
    if (depth > 0 && this.chance(30))
      return this.derived((types) => this.query(types, depth - 1, this.chance(50) ? outer : []));
    if (this.chance(3))
      return this.aliased("(select * from (values (1, 'p'), (2, null), (2, 'q')) v (n, s))", {
        n: "i",
        s: "t",
      });
    const name = this.pick(["a", "a", "b", "b", "c", "c", "e"]);
    return this.aliased(name, TABLES[name]);
  }

  from(depth, outer) {
    let from = this.item(depth, outer);
    for (let joins = depth > 0 ? this.pick([0, 0, 1, 1, 2]) : this.pick([0, 0, 0, 1]); joins > 0; joins--) {
      const left = from.columns;
      const isLateral = depth > 0 && this.chance(12);
      const right = isLateral
        ? this.derived((types) => this.query(types, depth - 1, left))
        : this.item(depth, outer);
      const type = this.pick(
        isLateral ? ["inner", "left"] : ["inner", "inner", "left", "left", "right", "full"],
      );
      // Postgres needs an equality for a full join.
      const equality = () => `${this.column(left, "i")} = ${this.column(right.columns, "i")}`;
      let on =
        type === "full"
          ? `${equality()}${this.chance(30) ? ` and (${this.comparison(left, right.columns)})` : ""}`
          : this.link(left, right.columns);
      if (type !== "full" && depth > 0 && this.chance(6))
        on += ` and ${this.test(this.pick([left, right.columns]), 0)}`;
      from = {
        sql: `${from.sql} ${type} join ${isLateral ? "lateral " : ""}${right.sql} on ${on}`,
        columns: [...left, ...right.columns],
      };
    }
    return from;
  }

  where(columns, depth, outer) {
    const parts = outer.length > 0 ? [`(${this.link(columns, outer)})`] : [];
    if (this.chance(40)) parts.push(this.condition([...columns, ...(this.chance(20) ? outer : [])], depth));
    return parts.length > 0 ? ` where ${parts.join(" and ")}` : "";
  }

  sorts(values) {
    return values
      .map((value) => `${value}${this.pick(["", " desc", " nulls first", " desc nulls last"])}`)
      .join(", ");
  }

  /** Its columns are c0, c1 and so on. */
  query(types, depth, outer) {
    const listed = (values) => values.map((value, at) => `${value} as c${at}`).join(", ");
    const names = types.map((_, at) => `c${at}`);
    const simple = () => {
      const { sql, columns } = this.from(depth, outer);
      const visible = this.chance(10) ? [...columns, ...outer] : columns;
      const values = types.map((type) => this.value(visible, type, depth));
      return `select ${this.chance(20) ? "distinct " : ""}${listed(values)} from ${sql}${this.where(columns, depth, outer)}`;
    };
    const grouped = () => {
      const { sql, columns } = this.from(depth, outer);
      const keys = this.chance(80) ? this.some(2, () => this.pick(columns)) : [];
      const values = types.map((type) =>
        keys.some((key) => key.type === type) && this.chance(60)
          ? this.value(keys, type, depth)
          : this.aggregate(columns, type),
      );
      const counted = [...keys, { sql: "count(*)", type: "i" }];
      const having = this.oneOf(
        () => "",
        () => "",
        () => ` having ${this.condition(counted)}`,
        () => ` having ${this.condition(keys, depth)}`,
      );
      const groups = keys.length > 0 ? ` group by ${keys.map((key) => key.sql).join(", ")}` : "";
      return `select ${listed(values)} from ${sql}${this.where(columns, depth, outer)}${groups}${having}`;
    };
    const inner = () => this.query(types, Math.max(0, depth - 1), outer);
    const combined = () =>
      `(${inner()}) ${this.pick(["union", "intersect", "except"])}${this.pick(["", " all"])} (${inner()})`;
    const limited = () =>
      `select * from (${inner()}) q order by ${this.sorts(names)} ` +
      this.pick(["limit 1", "limit 3", "limit 4 offset 2", "offset 3", "fetch first 2 rows with ties"]);
    const ranked = () => {
      const name = this.pick(["row_number", "rank", "dense_rank"]);
      const over = `${this.chance(75) ? `partition by ${this.pick(names)} ` : ""}order by ${this.sorts(name === "row_number" ? names : [this.pick(names)])}`;
      const values = names.map((column, at) => (types[at] === "i" && this.chance(30) ? "place" : column));
      const kept = this.pick([
        "place = 1",
        "place <= 2",
        "3 > place",
        "place = 2",
        "place between 2 and 4",
        "true",
      ]);
      return `select ${listed(values)} from (select *, ${name}() over (${over}) as place from (${inner()}) q) q where ${kept}`;
    };
    const first = () => `select distinct on (c0) * from (${inner()}) q order by ${this.sorts(names)}`;
    return depth === 0 && this.chance(80)
      ? this.oneOf(simple, simple, grouped)
      : this.oneOf(simple, simple, simple, grouped, grouped, grouped, combined, limited, ranked, first);
  }

  /** Queries that free their state as time passes. */
  timed() {
    const counts = (window = this.windowed()) => {
      const { sql, alias, columns } = window;
      return `select ${alias}.k, window_start, window_end, ${this.aggregate(columns, "i")} as n from ${sql} group by 1, 2, 3`;
    };
    const join = () => this.pick(["inner", "inner", "left", "right", "full"]);
    const near = (l, r) => `${r} between ${l} - ${seconds(this.int(5))} and ${l} + ${seconds(this.int(5))}`;
    const also = () => this.pick(["", "", " and l.v <> r.v", " and l.v < r.v"]);
    const tumbling = `tumble(e, at, ${seconds(5)})`;
    const sameTwice = () => {
      const query = counts();
      return `select l.* from (${query}) l join (select window_end, max(n) as most from (${query}) q group by 1) r on l.window_end = r.window_end and l.n >= r.most`;
    };
    return this.oneOf(
      counts,
      counts,
      sameTwice,
      () => {
        const { sql, alias, columns } = this.windowed("e");
        const some = () =>
          `(distinct ${this.pick(["v", "v", "k"])}) filter (where ${this.condition(columns)})`;
        const key = this.pick([`${alias}.k`, "window_end"]);
        return `select ${key}, count${some()} as a, count(distinct v) as b, sum${some()}::integer as c, count${some()} as d from ${sql} group by 1`;
      },
      () =>
        `select l.k, l.n, r.n as m, r.window_end from (${counts()}) l join (${counts()}) r on l.window_start = r.window_start and l.window_end = r.window_end`,
      () => `select k, v, at, window_start, window_end from ${this.windowed().sql}`,
      () => `select distinct k, window_end from ${this.windowed().sql}`,
      () =>
        `select * from (select *, rank() over (partition by window_end order by n desc) as place from (${counts()}) q) q where place <= 2`,
      () =>
        `select * from (select k, v, window_end, row_number() over (partition by window_end order by v, k) as place from ${tumbling}) q where place <= 2`,
      () =>
        `select l.k, l.v, l.at, r.v as w, r.at as later from e l ${join()} join e r on l.k = r.k and ${near("l.at", "r.at")}${also()}`,
      () =>
        `select l.k, l.v, l.at from e l where ${this.pick(["", "not "])}exists (select from e r where l.k = r.v and ${near("l.at", "r.at")}${also()})`,
      () =>
        `select l.k, l.v, l.at, r.n, r.window_end from e l ${join()} join (${counts()}) r on l.k = r.k and ${near("r.window_end", "l.at")}`,
      () =>
        `select l.k, l.window_end, r.v from ${tumbling} l ${join()} join ${tumbling} r on l.k = r.v and l.window_end = r.window_end${also()}`,
      () =>
        `with w as (select k, n, window_end as at from (${counts()}) q) select window_end, sum(n)::integer as n from tumble(w, at, ${seconds(20)}) t group by 1`,
      () =>
        `with w as (select at, k from e where v > 1 union all select at, v from e) select k, window_start, count(*) as n from tumble(w, at, ${seconds(5)}) t group by 1, 2`,
    );
  }

  /** `view` is a first query, if there is one, which `text` reads as "v". */
  statement() {
    if (this.chance(20)) return { text: this.timed() };
    const types = () => this.some(3, this.type);
    if (this.chance(80)) return { text: this.query(types(), this.pick([1, 1, 2]), []) };
    const viewTypes = ["i", ...types()];
    const view = this.query(viewTypes, 1, []);
    this.views.push(["v", Object.fromEntries(viewTypes.map((type, at) => [`c${at}`, type]))]);
    const text = this.query(types(), 1, []);
    return this.chance(50) ? { view, text } : { text: `with v as (${view}) select * from (${text}) q` };
  }
}

export function randomStatement(seed) {
  return new Generator(seed).statement();
}
