import type { ComponentChildren, VNode } from "preact";

/** Sets what stands between backquotes as code. */
export function Prose({ children }: { children: string }): VNode {
  return <>{children.split("`").map((part, index) => (index % 2 ? <code>{part}</code> : part))}</>;
}

/** Says why there is nothing to show, and which option records it. */
export function Empty({ title, children }: { title: string; children: string }): VNode {
  return (
    <div class="empty" role="note">
      <strong>{title}</strong>
      <p>
        <Prose>{children}</Prose>
      </p>
    </div>
  );
}

export function Unpacking(): VNode {
  return (
    <p class="waiting" aria-busy="true">
      Unpacking…
    </p>
  );
}

interface CardProps {
  title: string;
  about?: string;
  tools?: ComponentChildren;
  isWide?: boolean;
  children: ComponentChildren;
}

export function Card({ title, about, tools, isWide, children }: CardProps): VNode {
  return (
    <section class={isWide ? "card wide" : "card"} aria-label={title}>
      <header>
        <h2>{title}</h2>
        {tools}
      </header>
      {about && (
        <p class="about">
          <Prose>{about}</Prose>
        </p>
      )}
      {children}
    </section>
  );
}

export type Fact = [name: string, value: ComponentChildren];

/** Leaves out those that have no value. */
export function Facts({ of }: { of: Fact[] }): VNode {
  const known = of.filter(([, value]) => value !== null && value !== undefined && value !== false);
  return <dl class="facts">{known.map(([name, value]) => [<dt>{name}</dt>, <dd>{value}</dd>])}</dl>;
}

export function Stat(props: { name: string; value: string; remark: string }): VNode {
  return (
    <div class="stat" role="group" aria-label={props.name}>
      <span>{props.name}</span>
      <strong>{props.value}</strong>
      <span>{props.remark}</span>
    </div>
  );
}
