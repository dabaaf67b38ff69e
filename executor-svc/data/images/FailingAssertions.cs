using System;
using System.Diagnostics;

/// <summary>Ends the program when Debug.Assert or Trace.Assert fails. Mono would carry on silently.</summary>
public sealed class FailingAssertions : TraceListener
{
    public override void Fail(string message, string detailMessage)
    {
        Console.Error.WriteLine("Assertion failed. {0} {1}", message, detailMessage);
        Console.Error.WriteLine(new StackTrace(1));
        Environment.Exit(1);
    }

    public override void Write(string message) { }

    public override void WriteLine(string message) { }
}
