{ Loaded into Pascal programs, so that output reaches a waiting caller as it would reach a terminal:
  at the end of each Write. }
unit GloveboxLive;

interface

implementation

var
  Variable: PPChar;

initialization
  Variable := envp;
  while Variable^ <> nil do
  begin
    if StrPas(Variable^) = 'GLOVEBOX_LIVE=1' then
    begin
      TextRec(Output).FlushFunc := TextRec(Output).InOutFunc;
      TextRec(StdOut).FlushFunc := TextRec(StdOut).InOutFunc;
      TextRec(ErrOutput).FlushFunc := TextRec(ErrOutput).InOutFunc;
      TextRec(StdErr).FlushFunc := TextRec(StdErr).InOutFunc;
    end;
    Inc(Variable);
  end;
end.
